//! Metadata nodes and their attachments.

crate::handle!(
    /// A metadata node.
    Meta
);
crate::handle!(
    /// The metadata attached to an instruction or global.
    Attachments
);

impl Meta {
    pub const NONE: Self = Self(0);
}

impl Attachments {
    pub const NONE: Self = Self(0);
}

#[derive(Clone, Default)]
pub struct Metadata {}
