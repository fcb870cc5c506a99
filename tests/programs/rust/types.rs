// Passes a value of each kind that graft knows in Rust. What main() passes is what the trace has.
#![allow(dead_code, unused_must_use)]
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::{CStr, CString, OsStr, OsString};
use std::future::Future;
use std::io;
use std::num::{NonZeroU128, NonZeroU8};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

fn opaque<T>(mut value: T) -> T {
    unsafe { std::arch::asm!("/* {} */", in(reg) &mut value) };
    value
}

macro_rules! traced {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {$(
        #[inline(never)]
        pub fn $name($($parameter: $type),*) {
            opaque(stringify!($name));
            $(opaque($parameter);)*
        }
    )*};
}

pub enum Never {}
pub enum Problem {
    Empty,
    Invalid { at: usize },
    Range(i8, i8),
    Other(String),
}
pub enum Only {
    It(f64),
}
// Its first variant can't exist, and has the key of `Flag(false)`.
pub enum Absent {
    Gone(Never),
    Flag(bool),
    Neither,
}
#[repr(i8)]
pub enum Signed {
    Low(u8),
    High(u8),
}
pub struct Point {
    x: i32,
    y: i32,
}
pub struct Meters(f64);
pub struct Node {
    value: u32,
    next: Option<Box<Node>>,
}
pub enum Tree {
    Leaf(i8),
    Fork(Box<Tree>, Rc<Tree>),
}
// Following all its boxes would leave no room to describe the last variants.
macro_rules! syntax {
    ($($name:ident)*) => { pub enum Syntax { Number(u8), $($name(Box<Syntax>, Box<Syntax>, u8)),* } };
}
syntax!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z);
pub struct Holder {
    shape: Box<dyn Shape>,
}
pub struct Stack<T>(Vec<T>);

pub trait Shape {
    fn area(&self) -> u32;
}
pub struct Circle {
    r: u32,
}
#[repr(align(32))]
pub struct Square {
    side: u32,
}
impl Shape for Circle {
    fn area(&self) -> u32 {
        3 * self.r * self.r
    }
}
impl Shape for Square {
    fn area(&self) -> u32 {
        self.side * self.side
    }
}

mod show {
    use super::*;

    traced! {
        options(a: Option<u32>, b: Option<f64>, c: Option<Option<u8>>);
        niches(a: Option<&u8>, b: Option<NonZeroU8>, c: Option<bool>, d: Option<char>,
               e: Option<Ordering>);
        owners(a: Option<String>, b: Option<Vec<u8>>, c: Option<Option<String>>);
        wide(a: Option<u128>, b: Option<NonZeroU128>, c: Result<i128, ()>);
        lonely(a: Only, b: Result<u32, Never>, c: Absent, d: Signed);
        problem(p: &Problem);
        tuples(a: (u8, &str), b: Meters, c: char, d: ((), (i8,)));
        boxes(a: Box<u8>, b: Box<str>, c: Box<[u16]>, d: Option<Box<Node>>);
        counted(a: Rc<Point>, b: Arc<String>, c: Rc<str>, d: Arc<[u32]>);
        cells(a: &Cell<u32>, b: &Rc<RefCell<Point>>, c: Cow<str>);
        paths(a: &Path, b: PathBuf, c: &OsStr, d: OsString, e: &CStr, f: CString);
        shapes(a: &dyn Shape, b: Box<dyn Shape>, c: Rc<dyn Shape>);
        errors(a: io::Error, b: io::Error, c: &io::Error);
        lists(a: &VecDeque<u32>, b: &Vec<Box<Point>>);
        locks(a: Arc<Mutex<i32>>, b: &RwLock<String>, c: &AtomicU32, d: Duration);
        trees(a: &Tree, b: &Holder);
        syntax(a: Syntax, b: Syntax);
        hashed(a: &HashMap<String, u32>, b: &HashSet<u8>);
        ordered(a: &BTreeMap<u32, &str>, b: &BTreeSet<u16>);
    }

    #[inline(never)]
    pub fn parse(text: &str) -> Result<u32, Problem> {
        match text.find(|c: char| !c.is_ascii_digit()) {
            _ if text.is_empty() => Err(Problem::Empty),
            Some(at) => Err(Problem::Invalid { at }),
            None => text.parse().map_err(|_| Problem::Other(text.to_string())),
        }
    }

    #[inline(never)]
    pub fn number(text: &str) -> Result<u8, Box<dyn std::error::Error>> {
        Ok(text.parse()?)
    }

    #[inline(never)]
    pub fn largest<T: PartialOrd + Copy>(list: &[T]) -> T {
        list.iter().fold(list[0], |a, &b| if b > a { b } else { a })
    }

    // The caller of a boxed closure passes the fields of the tuple `args` one by one.
    #[inline(never)]
    pub fn spread(action: Box<dyn FnOnce(u8, Point, f64, String) -> usize>) -> usize {
        action(opaque(3), opaque(Point { x: 1, y: 2 }), opaque(0.5), opaque("four".into()))
    }

    #[inline(never)]
    pub fn pending(state: impl Future<Output = u32>) {
        opaque(state);
    }
}

impl<T> Stack<T> {
    #[inline(never)]
    fn push(&mut self, item: T) {
        self.0.push(item);
    }
}

async fn later(n: u32) -> u32 {
    std::future::ready(n).await + 1
}

fn main() {
    use show::*;
    macro_rules! call {
        ($name:ident($($value:expr),*)) => { opaque($name($(opaque($value)),*)); };
    }
    call!(options(Some(5), None, Some(None)));
    call!(options(None, Some(0.5), Some(Some(0))));
    call!(niches(Some(&7), NonZeroU8::new(9), Some(false), Some('ż'), Some(Ordering::Less)));
    call!(niches(None, None, None, None, None));
    call!(owners(Some("ada".into()), Some(vec![]), Some(None)));
    call!(owners(None, None, None));
    call!(wide(Some(1 << 100), NonZeroU128::new(1 << 64), Ok(-1)));
    call!(wide(None, None, Err(())));
    call!(lonely(Only::It(1.5), Ok(3), Absent::Flag(false), Signed::High(2)));
    call!(problem(&Problem::Range(-1, 1)));
    call!(tuples((1, "one"), Meters(2.5), '\n', ((), (-1,))));
    let node = Box::new(Node { value: 1, next: Some(Box::new(Node { value: 2, next: None })) });
    call!(boxes(Box::new(4), "boxed".into(), vec![1, 2].into(), Some(node)));
    call!(counted(Rc::new(Point { x: 1, y: 2 }), Arc::new("shared".into()), "rc".into(),
                  vec![3, 4].into()));
    call!(cells(&Cell::new(6), &Rc::new(RefCell::new(Point { x: 3, y: 4 })), "cow".into()));
    let c = CString::new("c").unwrap();
    call!(paths(Path::new("/etc"), "/tmp/x".into(), OsStr::new("os"), "own".into(), &*c, c.clone()));
    let shared: Rc<dyn Shape> = Rc::new(Square { side: 5 });
    call!(shapes(&Circle { r: 2 } as &dyn Shape, Box::new(Square { side: 3 }) as Box<dyn Shape>, shared));
    call!(errors(io::Error::from_raw_os_error(2), io::ErrorKind::TimedOut.into(),
                 &"\0".parse::<PathBuf>().unwrap().metadata().unwrap_err()));

    let mut deque = VecDeque::with_capacity(4);
    deque.extend([2, 3]);
    deque.push_front(1);
    call!(lists(&deque, &vec![Box::new(Point { x: 5, y: 6 })]));
    let mut set: HashSet<u8> = (0..50).collect();
    set.retain(|n| n % 20 == 0);
    call!(hashed(&[("a".to_string(), 1)].into(), &set));
    call!(ordered(&[(2, "two"), (1, "one")].into(), &(0..200).collect()));

    for text in ["12", "x", "", "99999999999"] {
        call!(parse(text));
    }
    call!(locks(Arc::new(Mutex::new(7)), &RwLock::new("text".into()), &AtomicU32::new(8),
                Duration::new(1, 5)));
    let fork = |a, b| Tree::Fork(Box::new(a), Rc::new(b));
    call!(trees(&fork(Tree::Leaf(1), fork(Tree::Leaf(2), Tree::Leaf(3))),
                &Holder { shape: Box::new(Circle { r: 1 }) }));
    let leaf = |n| Box::new(Syntax::Number(n));
    call!(syntax(Syntax::A(leaf(1), leaf(2), 3), Syntax::Z(leaf(4), leaf(5), 6)));
    opaque(spread(opaque(Box::new(|n, p, x, s| opaque((n, p, x, s)).3.len()))));
    call!(number("300"));
    call!(largest(&[1, 9, 4][..]));
    call!(largest(&[0.5, 0.25][..]));
    call!(pending(later(8)));
    opaque(&mut Stack(vec![1u8])).push(opaque(2));
}
