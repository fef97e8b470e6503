//! What goes wrong around cas. None of it may lose work that was acknowledged, or leave the
//! terminal broken.

mod damage;
mod disk;
mod kills;
mod providers;
mod soak;
mod traps;
