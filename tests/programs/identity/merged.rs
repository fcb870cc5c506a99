// LLVM merges these two. Each keeps its symbol, as it is exported.
#[no_mangle]
#[inline(never)]
pub extern "C" fn unsigned_hash(key: u32) -> u32 {
    key.wrapping_mul(77) ^ 5
}

#[no_mangle]
#[inline(never)]
pub extern "C" fn signed_hash(key: i32) -> i32 {
    key.wrapping_mul(77) ^ 5
}

fn main() {
    let count = std::env::args().count();
    println!("{} {}", unsigned_hash(count as u32), signed_hash(-(count as i32)));
}
