// An inherent method, a trait's method and a generic function.
mod app {
    use std::fmt;

    pub struct Point(pub i32);

    impl Point {
        pub fn get(&self) -> i32 {
            self.0
        }
    }

    impl fmt::Display for Point {
        fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
            write!(out, "{}", self.get())
        }
    }

    pub fn show<T: fmt::Display>(value: T) {
        println!("{}", value);
    }
}

fn main() {
    app::show(app::Point(3));
}
