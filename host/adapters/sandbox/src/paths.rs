//! Serializes paths for the helper as `OsString`s, because serde refuses non-UTF-8 paths.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    path::PathBuf,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};

use crate::Access;

/// A value with paths in it.
pub trait HasPaths {
    type Sent: Serialize + DeserializeOwned;

    fn to_sent(&self) -> Self::Sent;

    fn from_sent(sent: Self::Sent) -> Self;
}

pub fn serialize<T: HasPaths, S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error> {
    value.to_sent().serialize(to)
}

pub fn deserialize<'d, T: HasPaths, D: Deserializer<'d>>(from: D) -> Result<T, D::Error> {
    T::Sent::deserialize(from).map(T::from_sent)
}

impl HasPaths for PathBuf {
    type Sent = OsString;

    fn to_sent(&self) -> OsString {
        self.into()
    }

    fn from_sent(sent: OsString) -> Self {
        sent.into()
    }
}

impl HasPaths for Access {
    type Sent = Self;

    fn to_sent(&self) -> Self {
        *self
    }

    fn from_sent(sent: Self) -> Self {
        sent
    }
}

impl HasPaths for Option<PathBuf> {
    type Sent = Option<OsString>;

    fn to_sent(&self) -> Self::Sent {
        self.as_ref().map(Into::into)
    }

    fn from_sent(sent: Self::Sent) -> Self {
        sent.map(Into::into)
    }
}

impl HasPaths for BTreeSet<PathBuf> {
    type Sent = Vec<OsString>;

    fn to_sent(&self) -> Self::Sent {
        self.iter().map(Into::into).collect()
    }

    fn from_sent(sent: Self::Sent) -> Self {
        sent.into_iter().map(Into::into).collect()
    }
}

impl<V: HasPaths> HasPaths for BTreeMap<PathBuf, V> {
    type Sent = Vec<(OsString, V::Sent)>;

    fn to_sent(&self) -> Self::Sent {
        self.iter().map(|(path, value)| (path.into(), value.to_sent())).collect()
    }

    fn from_sent(sent: Self::Sent) -> Self {
        sent.into_iter().map(|(path, value)| (path.into(), V::from_sent(value))).collect()
    }
}
