//! The bytes from which a bucket's id is hashed.
//!
//! Nodes share a bucket only if they encode it alike. The output of `std::hash::Hash` may differ between compilers
//! and platforms, so the encoding is defined here. Changing it resets every bucket.

use std::{hash::Hasher, net::IpAddr};

use doorbuster_api::{
    bans::Effect,
    ids::{AccountId, ListingId, RuleId},
    limits::RouteGroup,
};

use super::Target;

pub trait Encode {
    /// Passes the value to [`Hasher::write`]. No value's bytes are a prefix of another value's of the same type.
    fn encode(&self, hasher: &mut impl Hasher);
}

/// Implements [`Encode`] for each of the types, with `$body` as the method's body.
macro_rules! impl_encode {
    ($($type:ty),+ => |$value:ident, $hasher:ident| $body:expr) => {$(
        impl Encode for $type {
            fn encode(&self, $hasher: &mut impl Hasher) {
                let $value = self;
                $body
            }
        }
    )+};
}

impl_encode!(u8, u32, u64, i64 => |number, hasher| hasher.write(&number.to_le_bytes()));
impl_encode!(bool => |flag, hasher| u8::from(*flag).encode(hasher));
impl_encode!(AccountId, ListingId, RuleId => |id, hasher| id.0.encode(hasher));
// By the name in the API, so that the order of the variants does not matter.
impl_encode!(Effect, RouteGroup => |variant, hasher| <&str>::from(variant).encode(hasher));

impl Encode for &str {
    fn encode(&self, hasher: &mut impl Hasher) {
        hasher.write(self.as_bytes());
        // No UTF-8 text contains this byte.
        hasher.write(&[0xff]);
    }
}

impl Encode for Target {
    fn encode(&self, hasher: &mut impl Hasher) {
        match self {
            Self::Account(account) => (0_u8, *account).encode(hasher),
            Self::Network(network) => match network.addr() {
                IpAddr::V4(address) => (4_u8, network.prefix_len(), address.octets()).encode(hasher),
                IpAddr::V6(address) => (6_u8, network.prefix_len(), address.octets()).encode(hasher),
            },
        }
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self, hasher: &mut impl Hasher) {
        self.is_some().encode(hasher);
        if let Some(value) = self {
            value.encode(hasher);
        }
    }
}

impl<T: Encode, const LENGTH: usize> Encode for [T; LENGTH] {
    fn encode(&self, hasher: &mut impl Hasher) {
        self.iter().for_each(|element| element.encode(hasher));
    }
}

/// A tuple is the concatenation of its fields.
macro_rules! impl_encode_for_tuple {
    ($($type:ident $index:tt),+) => {
        impl<$($type: Encode),+> Encode for ($($type,)+) {
            fn encode(&self, hasher: &mut impl Hasher) {
                $(self.$index.encode(hasher);)+
            }
        }
    };
}

impl_encode_for_tuple!(A 0, B 1);
impl_encode_for_tuple!(A 0, B 1, C 2);
impl_encode_for_tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
