//! Derives one seed from several numbers, in the same way on every host and with every Rust release.

use std::hash::Hasher;

use siphasher::sip::SipHasher13;

/// SipHash-1-3, with a key of zero, of the parts one after another. Give numbers as little-endian bytes.
///
/// Objects' sizes and contents follow from it, so a change would change every seeded run.
pub fn mix(parts: &[&[u8]]) -> u64 {
    let mut hasher = SipHasher13::new_with_keys(0, 0);
    for part in parts {
        hasher.write(part);
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are from CPython 3.11's `hash` of the same bytes, with `PYTHONHASHSEED=0`.
    #[test]
    fn it_gives_the_known_values() {
        assert_eq!(mix(&[b"abc"]), 0xc03b_c3a0_0426_30f2);
        let numbers = mix(&[
            &1_u64.to_le_bytes(),
            &2_u16.to_le_bytes(),
            &3_u32.to_le_bytes(),
            &4_u32.to_le_bytes(),
        ]);
        assert_eq!(numbers, 0x7882_7dc5_5c3d_3b51);
    }
}
