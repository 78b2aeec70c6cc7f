//! Copies of a few items, for which a call of `memcpy` would cost more than the copying.

use smallvec::SmallVec;

/// The items and then repeats of the last, without a branch on how many there are.
#[inline(always)]
fn padded<T: Copy, const N: usize>(items: &[T]) -> Option<[T; N]> {
    let last = Some(items.len().wrapping_sub(1)).filter(|&last| last < N)?;
    Some(std::array::from_fn(|at| items[at.min(last)]))
}

#[inline(always)]
pub fn extend<T: Copy>(list: &mut Vec<T>, items: &[T]) {
    let length = list.len() + items.len();
    match padded::<T, 4>(items) {
        Some(four) => list.extend(four),
        None if items.is_empty() => {}
        None => list.extend_from_slice(items),
    }
    list.truncate(length);
}

#[inline(always)]
pub fn copy<T: Copy, const N: usize>(items: &[T]) -> SmallVec<[T; N]> {
    match padded(items) {
        Some(all) => SmallVec::from_buf_and_len(all, items.len()),
        None => SmallVec::from_slice(items),
    }
}

#[test]
fn copies_of_every_length_are_exact() {
    let items = Vec::from_iter(1..10);
    for length in 0..items.len() {
        let mut list = vec![0];
        extend(&mut list, &items[..length]);
        assert_eq!(list, Vec::from_iter(0..=length));
        assert_eq!(copy::<_, 4>(&items[..length])[..], items[..length]);
    }
}
