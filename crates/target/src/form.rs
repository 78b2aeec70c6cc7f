//! What a back end is asked to write.

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Form<'a> {
    Assembly,
    /// What the target's runtime loads.
    Object,
    /// What a linker takes. Only on AMDGPU does it differ from [`Self::Object`].
    Relocatable,
    /// Machine IR as text: after the stage of this name, or else after selection.
    MachineIr(Option<&'a str>),
}
