// Calls functions that the standard library has compiled for itself, so that some fail.
use std::path::Path;

fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    for word in &words {
        println!("{:?}", word.parse::<f64>());
        println!("{:?}", std::env::var(word));
        println!("{:?}", Path::new(word).extension());
        println!("{:?}", std::fs::File::open(word).map(|_| ()));
        println!("{:?}", std::str::from_utf8(&word.as_bytes()[..2]));
    }
}
