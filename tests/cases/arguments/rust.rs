// Rust's scalars, strings and slices, under both of its manglings.
// build: rustc -g {variant} --crate-name shop {src} -o {out}
// variant: debug -C opt-level=0
// variant: optimised -C opt-level=2
// variant: v0 -C opt-level=0 -C symbol-mangling-version=v0
// trace: shop::scalars shop::text shop::spill shop::cart::Cart::add shop::owned
// call: shop::scalars {"a": -3, "b": 18446744073709551615, "c": 2.5, "d": true, "e": 122, "f": 0.25} -> 2.75
// call: shop::text {"name": "żółw", "skip": 2, "list": [1, 2, 3]} -> "ółw"
// call: shop::spill {"e": 5, "split": "half", "last": 7} -> 26
// call: shop::cart::Cart::add {"self": {"items": 4, "open": true}, "count": 2} -> 6
// call: shop::owned {"name": "ada", "n": 2} -> "adaada"

fn opaque<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

#[inline(never)]
fn scalars(a: i8, b: u64, c: f64, d: bool, e: char, f: f32) -> f64 {
    println!("{} {} {} {}", opaque(a), opaque(b), opaque(d), opaque(e));
    c + f as f64
}

#[inline(never)]
fn text<'a>(name: &'a str, skip: usize, list: &[i32]) -> &'a str {
    println!("{:?}", opaque(list));
    &name[skip..]
}

#[inline(never)]
fn spill(a: usize, b: usize, c: usize, d: usize, e: usize, split: &str, last: usize) -> usize {
    a + b + c + d + e + opaque(split).len() + last
}

#[inline(never)]
fn owned(name: &String, n: usize) -> String {
    opaque(name).repeat(n)
}

mod cart {
    pub struct Cart {
        pub items: u32,
        pub open: bool,
    }

    impl Cart {
        #[inline(never)]
        pub fn add(&mut self, count: u32) -> u32 {
            self.items += count * self.open as u32;
            self.items
        }
    }
}

fn main() {
    let o = opaque::<usize>;
    let sum = scalars(opaque(-3), opaque(u64::MAX), opaque(2.5), opaque(true), opaque('z'), opaque(0.25));
    println!("{}", sum);
    println!("{}", text(opaque("żółw"), o(2), opaque(&[1, 2, 3][..])));
    println!("{}", spill(o(1), o(2), o(3), o(4), o(5), opaque("half"), o(7)));
    println!("{}", cart::Cart { items: opaque(4), open: opaque(true) }.add(opaque(2)));
    println!("{}", owned(&"ada".to_string(), o(2)));
}
