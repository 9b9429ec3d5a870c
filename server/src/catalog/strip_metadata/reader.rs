//! A bounds-checked cursor over the bytes of an image. Each method returns `None` past the end.

pub struct Reader<'a> {
    pub remaining: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { remaining: input }
    }

    pub fn read_bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.remaining.split_off(..length)
    }

    pub fn read_array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.read_bytes(N)?.try_into().ok()
    }

    pub fn read_byte(&mut self) -> Option<u8> {
        self.remaining.split_off_first().copied()
    }

    /// Reads a big-endian unsigned integer of `width` bytes.
    pub fn read_integer(&mut self, width: usize) -> Option<usize> {
        self.read_bytes(width)?.iter().try_fold(0_usize, |value, &byte| Some(value.checked_mul(256)? | byte as usize))
    }
}
