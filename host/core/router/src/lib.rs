//! Decides what a message does: a slash command, else a plugin's command, else the best proposal of
//! the intent plugins, else chat. It never calls a model and changes nothing. Start at [`route::route`].

pub mod command;
pub mod goal;
pub mod mentions;
pub mod plan;
pub mod planning;
pub mod route;
pub mod slash;
pub mod subject;
pub mod target;
pub mod view;
pub mod words;
