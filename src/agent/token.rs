//! The short-lived files that prove a directory is shared.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Question;

static WRITTEN: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Token {
    Write(String),
    Seek(String),
}

impl Token {
    fn path_in(&self, directory: &Path) -> PathBuf {
        let (Self::Write(name) | Self::Seek(name)) = self;
        directory.join(format!(".clustercheck-{name}"))
    }

    /// Called before the token is written, by the process that will remove it.
    pub fn remember(&self, directory: &Path) {
        if let Self::Write(_) = self {
            WRITTEN.lock().unwrap_or_else(PoisonError::into_inner).push(self.path_in(directory));
        }
    }

    /// Whether the token is now in `directory`; none if it could not be written.
    pub fn apply(&self, directory: &Path) -> Option<bool> {
        let path = self.path_in(directory);
        match self {
            Self::Write(_) => (std::fs::File::create_new(&path).is_ok() || path.exists()).then_some(true),
            Self::Seek(_) => Some(path.exists()),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RemoveTokens;

impl Question for RemoveTokens {
    type Answer = ();

    fn budget(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn answer(self) {
        // The lock is held to the end, so that no other thread exits the process first.
        let mut written = WRITTEN.lock().unwrap_or_else(PoisonError::into_inner);
        let (finished, all_finished) = mpsc::channel::<()>();
        for path in written.drain(..) {
            let finished = finished.clone();
            let remove = move || drop((std::fs::remove_file(path), finished));
            // One thread each: a hung mount must not keep the other tokens in place.
            if std::thread::Builder::new().spawn(remove.clone()).is_err() {
                remove();
            }
        }
        drop(finished);
        let _ = all_finished.recv_timeout(self.budget());
    }
}
