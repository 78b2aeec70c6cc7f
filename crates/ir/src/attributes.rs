//! Function, return and parameter attributes.

crate::handle!(
    /// The attributes of a function or call.
    AttributeList
);

impl AttributeList {
    pub const EMPTY: Self = Self(0);
}

#[derive(Clone, Default)]
pub struct Attributes {}
