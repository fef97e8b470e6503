//! Knows nothing of cas. Its first argument says what to do.

use std::{env, fs, hint::black_box, io, process::ExitCode};

fn main() -> io::Result<ExitCode> {
    let args: Vec<_> = env::args().collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[1..] {
        ["read", path] => print!("{}", fs::read_to_string(path)?),
        ["write", path] => fs::write(path, "written")?,
        ["fail"] => {
            eprintln!("that will not do");
            return Ok(ExitCode::FAILURE);
        }
        ["flood"] => loop {
            println!("{}", "x".repeat(1 << 16));
        },
        ["eat"] => loop {
            black_box(vec![1u8; 64 << 20].leak());
        },
        _ => println!("{args:?}\n{}", io::read_to_string(io::stdin())?),
    }
    Ok(ExitCode::SUCCESS)
}
