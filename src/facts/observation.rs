//! The three ways in which a question can end.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observation<T> {
    Seen(T),
    /// It was asked for, and this is what went wrong.
    Failed(String),
    NotTried(NotTried),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotTried {
    /// No rule in use needed it, or the host was not there to ask.
    NotAsked,
    OutOfTime,
    /// The release that saved the snapshot gave its verdict without it.
    LeftOut,
}

/// The survey's rounds, as rules ask for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Probe {
    Names,
    Paths,
    /// What MPI and the libraries beneath it were built with.
    Components,
    Cores,
    Scheduler,
    TreeLogins,
    /// RDMA messages. They settle whether the ranks need TCP.
    Fabric,
    Connections,
    Speeds,
}

impl<T> Default for Observation<T> {
    fn default() -> Self {
        Self::NotTried(NotTried::NotAsked)
    }
}

impl<T> Observation<T> {
    /// For a question that was put. `how` says what it means to have no answer.
    pub fn of(answer: Option<T>, how: &str) -> Self {
        answer.map_or_else(|| Self::Failed(how.to_owned()), Self::Seen)
    }

    pub fn seen(&self) -> Option<&T> {
        if let Self::Seen(value) = self { Some(value) } else { None }
    }

    pub fn seen_mut(&mut self) -> Option<&mut T> {
        if let Self::Seen(value) = self { Some(value) } else { None }
    }

    pub fn into_seen(self) -> Option<T> {
        if let Self::Seen(value) = self { Some(value) } else { None }
    }

    /// For a question that the run's deadline kept from being put.
    pub fn run_out_of_time(&mut self) {
        if !self.was_tried() {
            *self = Self::NotTried(NotTried::OutOfTime);
        }
    }

    pub fn was_tried(&self) -> bool {
        !matches!(self, Self::NotTried(_))
    }

    /// Why it was not seen, in words.
    pub fn gap(&self) -> Option<&str> {
        match self {
            Self::Seen(_) => None,
            Self::Failed(how) => Some(how),
            Self::NotTried(NotTried::NotAsked | NotTried::LeftOut) => Some("it was not tried"),
            Self::NotTried(NotTried::OutOfTime) => Some("the run's --timeout left no time for it"),
        }
    }
}

impl<T> Observation<Vec<T>> {
    /// What was seen, for a search. That it holds nothing proves nothing.
    pub fn items(&self) -> &[T] {
        self.seen().map_or(&[], Vec::as_slice)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, T> {
        self.items().iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.seen_mut().into_iter().flatten()
    }
}
