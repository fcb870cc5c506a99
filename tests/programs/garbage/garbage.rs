// usage: garbage ROUNDS
// Passes objects whose words are spoilt at random, from none in the first round to all. The objects
// and all that they own lie in one arena.
#![allow(dead_code)]
use std::alloc::{GlobalAlloc, Layout};
use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::CString;
use std::fmt::Debug;
use std::io;
use std::path::PathBuf;
use std::ptr::addr_of_mut;
use std::rc::Rc;
use std::sync::Arc;

static mut ARENA: [u64; 1 << 17] = [0; 1 << 17];
static mut NEXT: usize = 0;

struct Bump;
unsafe impl GlobalAlloc for Bump {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let start = (NEXT.max(addr_of_mut!(ARENA) as usize) + 63) & !63;
        NEXT = start + layout.size();
        start as *mut u8
    }
    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}
#[global_allocator]
static BUMP: Bump = Bump;

#[derive(Debug)]
enum Problem {
    Empty,
    Invalid { at: usize },
    Range(i8, char),
    Other(String),
    Caused(Box<Problem>),
}
struct Flat(&'static str, String, PathBuf, CString, Cow<'static, str>, Rc<str>, Arc<[u32]>, char);
struct Linked {
    counts: HashMap<String, u32>,
    seen: HashSet<u8>,
    names: BTreeMap<u32, &'static str>,
    sizes: BTreeSet<u16>,
    line: VecDeque<u32>,
    units: Vec<()>,
}
type Choices = Vec<Result<Option<char>, Problem>>;
type Shapes = Vec<Box<dyn Debug>>;
type Nested = BTreeMap<u8, HashMap<u8, Vec<Rc<RefCell<String>>>>>;

macro_rules! take {
    ($($name:ident: $type:ty),*) => {$(
        #[inline(never)]
        fn $name(value: &$type) {
            unsafe { std::arch::asm!("/* {} */", in(reg) value) };
        }
    )*};
}
take!(take_flat: Flat, take_linked: Linked, take_choices: Choices, take_shapes: Shapes,
      take_error: io::Error, take_nested: Nested);

struct Random(u64);
impl Random {
    fn draw(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    fn spoil(&mut self, word: u64, words: &[u64]) -> u64 {
        let edges = [0, 4096, !4095, 1 << 31, 1 << 32, 1 << 47, 1 << 63, word];
        let other = &words[self.draw() as usize % words.len()];
        match self.draw() % 6 {
            0 => self.draw() >> (self.draw() % 64),
            1 => word ^ 1 << (self.draw() % 64),
            2 => other as *const u64 as u64,
            3 => *other,
            _ => edges[self.draw() as usize % 8].wrapping_add(self.draw() % 33).wrapping_sub(16),
        }
    }
}

fn keep<T>(value: T) -> *const T {
    Box::into_raw(Box::new(value))
}

fn main() {
    let rounds: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let start = keep(0u64) as *mut u64;
    let flat = keep(Flat("a", "b".into(), "/c".into(), CString::new("d").unwrap(), "e".into(),
                         "f".into(), vec![7].into(), 'h'));
    let linked = keep(Linked {
        counts: [("a".into(), 1), ("b".into(), 2)].into(),
        seen: (0..20).collect(),
        names: [(1, "one"), (2, "two")].into(),
        sizes: (0..150).collect(),
        line: (0..5).collect(),
        units: vec![(); 3],
    });
    let choices = keep(vec![Ok(None), Ok(Some('x')), Err(Problem::Range(1, 'y')),
                            Err(Problem::Caused(Box::new(Problem::Other("z".into()))))]);
    let shapes = keep::<Shapes>(vec![Box::new(Problem::Empty), Box::new(String::from("text"))]);
    let error = keep(io::Error::new(io::ErrorKind::Other, "failed"));
    let cell = Rc::new(RefCell::new(String::from("cell")));
    let nested = keep::<Nested>([(1, [(2, vec![cell])].into()), (3, HashMap::new())].into());

    let count = (keep(0u64) as usize - start as usize) / 8;
    let words = unsafe { std::slice::from_raw_parts_mut(start, count) };
    let sound = words.to_vec();
    let mut spoilt = sound.clone();
    let mut random = Random(88172645463325252);
    for round in 0..rounds {
        words.copy_from_slice(&sound);
        for i in 0..count {
            if round > 0 && random.draw() % (1 << (round % 8)) == 0 {
                words[i] = random.spoil(words[i], words);
            }
        }
        spoilt.copy_from_slice(words);
        unsafe {
            take_flat(&*flat);
            take_linked(&*linked);
            take_choices(&*choices);
            take_shapes(&*shapes);
            take_error(&*error);
            take_nested(&*nested);
        }
        assert!(*words == *spoilt);
    }
    println!("unharmed");
}
