//! The values of `cas_api` as the schema has them. Both sides are taken apart field by field, so a
//! field that only one of them has does not compile.

use std::{ops::Range, path::PathBuf};

use cas_api::{self as api, Code, Error};

use crate::pb;

/// `P` is the value's form on the wire.
pub trait Wire<P>: Sized {
    fn to_wire(self) -> P;

    fn from_wire(wire: P) -> Result<Self, Error>;
}

pub(crate) fn lacking(what: &str) -> Error {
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

macro_rules! record {
    ($own:ty, $wire:ident: $($field:ident)*) => {
        pair!($own, pb::$wire,
            |own| pb::$wire { $($field: own.$field.to_wire()),* },
            |wire| Self { $($field: Wire::from_wire(wire.$field)?),* });
        needed!($own, $wire);
    };
}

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

/// A message that is one `oneof`: each variant as `cas_api` has it, as the wire has it, and the
/// fields that they share. Each form is both a pattern and an expression.
macro_rules! one_of {
    ($own:ty, $wire:ty, $([$($ours:tt)*] [$($theirs:tt)*] $($field:ident)*;)*) => {
        pair!($own, $wire,
            |own| match own {
                $($($ours)* => { $(let $field = $field.to_wire();)* $($theirs)* })*
            },
            |wire| match wire {
                $($($theirs)* => { $(let $field = Wire::from_wire($field)?;)* $($ours)* })*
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

pub(crate) use around;
pub(crate) use needed;
pub(crate) use one_of;
pub(crate) use pair;
pub(crate) use record;

pair!(String, String, |it| it, |it| it);
pair!(bool, bool, |it| it, |it| it);
pair!(i32, i32, |it| it, |it| it);
pair!(u32, u32, |it| it, |it| it);
pair!(u64, u64, |it| it, |it| it);
pair!(usize, u64, |it| it as u64, |it| it.try_into().unwrap_or(usize::MAX));
pair!(PathBuf, String, |it| it.to_string_lossy().into_owned(), |it| it.into());
pair!(api::SessionId, String, |it| it.0, |it| Self(it));
pair!(api::Code, String, |it| it.into(), |it| it.into());
pair!(api::TabId, String, |it| it.0, |it| Self(it));
pair!(api::RequestId, u64, |it| it.0, |it| Self(it));
pair!(api::GoalId, u64, |it| it.0, |it| Self(it));

names!(ItemKind: Todo Gate Monitor);
names!(GoalStatus: Ready Running Waiting Paused Review Done Accepted Cancelled);
names!(Kind: Document List Code);
names!(Format: Markdown Html);
names!(Autonomy: Suggest Confirm Run);
names!(Change: Kept Removed Added);
names!(Stream: Stdout Stderr);
names!(Activity: Read Write Other);
names!(CallState: Running Done Failed);
names!(ErrorKind: Failed Usage Refused Cancelled);
names!(Role: User Reasoning Assistant Unfinished Output Command Call FailedCall Diff Report Notice Error);

record!(Range<usize>, Span: start end);
record!(api::Piece, Piece: change text);
record!(api::Hunk, Hunk: old new line before after pieces);
record!(api::Tab, Tab: id title kind version active open session language file modified);
record!(api::Draft, Draft: id tab title kind language text problem);
record!(api::Offer, Offer: id tab author version hunks writer);
record!(api::VersionInfo, VersionInfo: version author time note);
record!(api::SessionInfo, SessionInfo: id title directory updated tabs);
record!(api::Hit, Hit: session session_title place excerpt time);
record!(api::CommandInfo, CommandInfo: name arguments summary);
record!(api::Route, Routing: intent kind targets plugin title context candidates problem);
record!(api::RunReport, RunReport: language millis ending files);
record!(api::Passage, Passage: text near);
record!(api::Prompt, Prompt: text attachment history selected passage files attended agent autonomy steer workbench);
record!(api::Checks, Checks: verify accept);
record!(api::Budget, Budget: turns tokens seconds attempts command_seconds);
record!(api::NewGoal, NewGoal: objective todos checks protect budget autonomy allow network paused);
record!(api::NewItem, NewItem: kind text after checks every on_change);
record!(api::ItemInfo, Item: number kind text state after note options);
record!(api::GoalInfo, Goal: id objective status why directory session transcript turns tokens seconds budget checks items tab);
pair!(Box<api::GoalInfo>, pb::Goal, |it| (*it).to_wire(), |it| Box::new(Wire::from_wire(it)?));
record!(api::Error, Error: kind code message hint);

one_of!(api::Author, pb::author::Of,
    [Self::User] [pb::author::Of::User(pb::Nothing {})];
    [Self::Model(name)] [pb::author::Of::Model(name)] name;
    [Self::Plugin(name)] [pb::author::Of::Plugin(name)] name;
    [Self::File] [pb::author::Of::File(pb::Nothing {})];
);
around!(Author);

one_of!(api::Selection, pb::selection::Of,
    [Self::Tab(id)] [pb::selection::Of::Tab(id)] id;
    [Self::Draft(id)] [pb::selection::Of::Draft(id)] id;
);
around!(Selection);

one_of!(api::Place, pb::place::Of,
    [Self::Tab { tab, title, open, line }]
        [pb::place::Of::Tab(pb::TabLine { tab, title, open, line })] tab title open line;
    [Self::Chat { request }] [pb::place::Of::Chat(request)] request;
);
around!(Place);

one_of!(api::Ending, pb::ending::Of,
    [Self::Exit(code)] [pb::ending::Of::Exit(code)] code;
    [Self::Signal(number)] [pb::ending::Of::Signal(number)] number;
    [Self::TimedOut] [pb::ending::Of::TimedOut(pb::Nothing {})];
    [Self::Cancelled] [pb::ending::Of::Cancelled(pb::Nothing {})];
);
around!(Ending);
