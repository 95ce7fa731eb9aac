//! Frozen copies of types, for stored formats. A change to a live type stops the build until its copy converts it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use ipnet::IpNet;
use serde::{Deserialize, Deserializer};

/// A stored type, and the way between it and the live type `T`.
pub trait Mirror<T> {
    fn load(self) -> T;
    fn store(live: T) -> Self;
}

/// For types that are stored as they are.
macro_rules! unchanged {
    ($($plain:ty),*) => {$(
        impl $crate::base::mirror::Mirror<$plain> for $plain {
            fn load(self) -> Self {
                self
            }

            fn store(live: Self) -> Self {
                live
            }
        }
    )*};
}

/// Declares stored types, each with the live type that has the same fields or variants.
macro_rules! mirror {
    ($($(#[$attribute:meta])* $kind:ident $name:ident = $live:ty { $($body:tt)* })*) => {
        $($crate::base::mirror::mirror!(@$kind $(#[$attribute])* $name = $live { $($body)* });)*
    };
    (@struct $(#[$attribute:meta])* $name:ident = $live:ty { $($(#[$own:meta])* $field:ident: $type:ty),* $(,)? }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub struct $name { $($(#[$own])* pub $field: $type),* }

        impl $crate::base::mirror::Mirror<$live> for $name {
            fn load(self) -> $live {
                type Live = $live;
                Live { $($field: $crate::base::mirror::Mirror::load(self.$field)),* }
            }

            fn store(live: $live) -> Self {
                Self { $($field: $crate::base::mirror::Mirror::store(live.$field)),* }
            }
        }
    };
    (@enum $(#[$attribute:meta])* $name:ident = $live:ty { $(
        $(#[$own:meta])* $variant:ident $(($(#[$of_held:meta])* $value:ident: $held:ty))?
        $({ $($(#[$inner:meta])* $field:ident: $type:ty),* $(,)? })?
    ),* $(,)? }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub enum $name {
            $($(#[$own])* $variant $(($(#[$of_held])* $held))? $({ $($(#[$inner])* $field: $type),* })?),*
        }

        impl $crate::base::mirror::Mirror<$live> for $name {
            fn load(self) -> $live {
                type Live = $live;
                match self {$(
                    Self::$variant $(($value))? $({ $($field),* })? => Live::$variant
                        $(($crate::base::mirror::Mirror::load($value)))?
                        $({ $($field: $crate::base::mirror::Mirror::load($field)),* })?
                ),*}
            }

            fn store(live: $live) -> Self {
                type Live = $live;
                match live {$(
                    Live::$variant $(($value))? $({ $($field),* })? => Self::$variant
                        $(($crate::base::mirror::Mirror::store($value)))?
                        $({ $($field: $crate::base::mirror::Mirror::store($field)),* })?
                ),*}
            }
        }
    };
}

pub(crate) use mirror;
pub(crate) use unchanged;

unchanged!(bool, u16, u32, u64, usize, i32, i64, f64, [f64; 2], String, [String; 2], BTreeSet<String>);
unchanged!(IpAddr, Ipv6Addr, IpNet, SocketAddr, Result<u16, String>);

/// For a list that every host has. A parser leaves room to grow, and with thousands of hosts that adds up.
pub fn tight<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    // A move, since shrinking in place would leave a hole too small to be used again.
    Ok(Vec::from_iter(Vec::deserialize(from)?.drain(..)))
}

impl<T, S: Mirror<T>> Mirror<Option<T>> for Option<S> {
    fn load(self) -> Option<T> {
        self.map(S::load)
    }

    fn store(live: Option<T>) -> Self {
        live.map(S::store)
    }
}

impl<T, S: Mirror<T>> Mirror<Box<T>> for Box<S> {
    fn load(self) -> Box<T> {
        Box::new((*self).load())
    }

    fn store(live: Box<T>) -> Self {
        Box::new(S::store(*live))
    }
}

impl<T, S: Mirror<T>> Mirror<Vec<T>> for Vec<S> {
    fn load(self) -> Vec<T> {
        self.into_iter().map(S::load).collect()
    }

    fn store(live: Vec<T>) -> Self {
        live.into_iter().map(S::store).collect()
    }
}

impl<T, S: Mirror<T>> Mirror<BTreeMap<String, T>> for BTreeMap<String, S> {
    fn load(self) -> BTreeMap<String, T> {
        self.into_iter().map(|(key, value)| (key, value.load())).collect()
    }

    fn store(live: BTreeMap<String, T>) -> Self {
        live.into_iter().map(|(key, value)| (key, S::store(value))).collect()
    }
}
