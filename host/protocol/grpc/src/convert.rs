//! Converts between the values of `cas_api` and those of the schema. The conversions of the API's
//! own types are generated, as calls of the macros here.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    path::PathBuf,
};

use cas_api::{self as api, Code, Error};

use crate::pb;

/// A value that converts to and from `P`, its form on the wire.
pub trait Wire<P>: Sized {
    fn to_wire(self) -> P;

    fn from_wire(wire: P) -> Result<Self, Error>;
}

fn lacking(what: &str) -> Error {
    Error::usage(Code::Request, format!("a valid {what} is missing"))
}

impl<T: Wire<P>, P> Wire<Option<P>> for Option<T> {
    fn to_wire(self) -> Option<P> {
        self.map(T::to_wire)
    }

    fn from_wire(wire: Option<P>) -> Result<Self, Error> {
        wire.map(T::from_wire).transpose()
    }
}

impl<T: Wire<P>, P> Wire<Vec<P>> for Vec<T> {
    fn to_wire(self) -> Vec<P> {
        self.into_iter().map(T::to_wire).collect()
    }

    fn from_wire(wire: Vec<P>) -> Result<Self, Error> {
        wire.into_iter().map(T::from_wire).collect()
    }
}

/// A conversion that is written out, there and back.
macro_rules! pair {
    ($own:ty, $wire:ty, |$there:pat_param| $to:expr, |$back:pat_param| $from:expr) => {
        impl Wire<$wire> for $own {
            fn to_wire(self) -> $wire {
                let $there = self;
                $to
            }

            fn from_wire($back: $wire) -> Result<Self, Error> {
                Ok($from)
            }
        }
    };
}

/// A field that holds a message is optional on the wire, even where it is needed.
macro_rules! needed {
    ($own:ty, $wire:ident) => {
        pair!(
            $own,
            Option<pb::$wire>,
            |own| Some(<$own as Wire<pb::$wire>>::to_wire(own)),
            |wire| { Self::from_wire(wire.ok_or_else(|| lacking(stringify!($wire)))?)? }
        );
    };
}

/// A struct and its message. The fields after `;` are computed by the methods of those names.
macro_rules! record {
    ($own:ty, $wire:ident: $($field:ident)*; $($computed:ident)*) => {
        pair!($own, pb::$wire,
            |own| pb::$wire { $($computed: own.$computed(),)* $($field: own.$field.to_wire()),* },
            |wire| Self { $($field: Wire::from_wire(wire.$field)?),* });
        needed!($own, $wire);
    };
}

/// An enum without data.
macro_rules! names {
    ($name:ident: $($variant:ident)*) => {
        pair!(api::$name, i32,
            |own| match own { $(Self::$variant => pb::$name::$variant.into()),* },
            |wire| match pb::$name::try_from(wire) {
                $(Ok(pb::$name::$variant) => Self::$variant,)*
                _ => return Err(lacking(stringify!($name))),
            });
    };
}

/// The message around a `oneof` that is called `of`.
macro_rules! around {
    ($name:ident) => {
        pair!(api::$name, pb::$name, |own| pb::$name { of: Some(own.to_wire()) }, |wire| {
            Self::from_wire(wire.of.ok_or_else(|| lacking(stringify!($name)))?)?
        });
        needed!(api::$name, $name);
    };
}

pair!(String, String, |it| it, |it| it);
pair!(bool, bool, |it| it, |it| it);
pair!(i32, i32, |it| it, |it| it);
pair!(f64, f64, |it| it, |it| it);
pair!(u32, u32, |it| it, |it| it);
pair!(u64, u64, |it| it, |it| it);
pair!(usize, u64, |it| it as u64, |it| it.try_into().unwrap_or(usize::MAX));
pair!(PathBuf, String, |it| it.to_string_lossy().into_owned(), |it| it.into());
pair!(api::SessionId, String, |it| it.0, |it| Self(it));
pair!(api::Code, String, |it| it.into(), |it| it.into());
pair!(api::TabId, String, |it| it.0, |it| Self(it));
pair!(api::RequestId, u64, |it| it.0, |it| Self(it));
pair!(api::GoalId, u64, |it| it.0, |it| Self(it));

pair!(Box<api::GoalInfo>, pb::Goal, |it| (*it).to_wire(), |it| Box::new(Wire::from_wire(it)?));
pair!(Box<api::Proposal>, pb::Proposal, |it| (*it).to_wire(), |it| Box::new(Wire::from_wire(it)?));
record!(Range<usize>, Span: start end;);
// The backend fills a snapshot in, and its client takes it apart. To the client it means a reset.
pair!(bool, pb::Snapshot, |_| pb::Snapshot::default(), |_| true);
pair!(
    Vec<(api::TabId, String)>,
    HashMap<String, String>,
    |all| all.into_iter().map(|(id, text)| (id.0, text)).collect(),
    |all| all.into_iter().map(|(id, text)| (api::TabId(id), text)).collect()
);
pair!(
    BTreeMap<String, usize>,
    HashMap<String, u64>,
    |all| all.into_iter().map(|(words, choice)| (words, choice as u64)).collect(),
    |all| all.into_iter().map(|(words, choice)| (words, choice as usize)).collect()
);

// This also defines `actions!`, which calls a macro with a row for each method that is one action:
// its name, its request's fields, its reply, the outcome that holds that, and the action. The action
// is both a pattern and an expression, so the client and the server read the same table.
#[allow(unused_variables, clippy::all, reason = "it is generated")]
mod generated {
    use super::*;
    include!("generated/convert.rs");
}
