//! Lync's bit-packed codecs.
//!
//! A [`Codec`] turns a value into numbers of known widths, which it puts into a [`Sink`], and back from a [`Source`].
//! Most come from `#[derive(Codec)]` and `#[replicate]`. For a field of someone else's type, implement [`Custom`].

mod bits;
#[allow(missing_docs)]
mod blend;
mod client_id;
mod codec;
#[macro_use]
#[allow(missing_docs)]
mod coding;
#[allow(missing_docs)]
mod codings;
#[allow(missing_docs)]
mod depth;
mod description;
mod difference;
mod error;
mod exact;
#[allow(missing_docs)]
mod facts;
#[allow(missing_docs)]
mod field;
#[allow(missing_docs)]
mod per_viewer;
mod record;
#[allow(missing_docs)]
mod reference;
#[allow(missing_docs)]
mod riding;
#[allow(missing_docs)]
mod support;
mod tolerance;

pub use bits::*;
pub use blend::{Blend, Numbers};
pub use client_id::ClientId;
pub use codec::{Codec, decode, encode};
pub use codings::custom::Custom;
pub use description::{Cost, Describer, Description, Line};
pub use difference::Difference;
pub use error::{DecodeError, ValueError};
pub use exact::{ExactReader, ExactWriter};
pub use record::*;
pub use reference::Reference;
pub use tolerance::Tolerance;

/// What the macros' output is made of. Not a stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::blend::{NoNumbers, Probe, blended, measured};
    pub use crate::coding::{Broken, Coding, Plain, Setting};
    pub use crate::codings::{
        composite::{Axes, Each},
        custom::With,
        float::{Angle, Half},
        integer::{Int, IntRange, Varint, whole},
        length::{Len, Length},
        quant::{Quant, QuantRange},
        rotation::{Quat, Unit},
        serde::Serde,
        text::{Alphabet, Letters},
    };
    pub use crate::depth::Depth;
    pub use crate::facts::{Facts, Marks};
    pub use crate::field::*;
    pub use crate::per_viewer::{OtherShape, Shape, describe_owner_only, record_field_mistake};
    pub use crate::reference::{Life, SetNumber, Target};
    pub use crate::riding::{RawPose, Riding};
    pub use crate::support::*;
    pub use lync_derive::{ReplicatedRecord, SchemaEntries, World};
}
