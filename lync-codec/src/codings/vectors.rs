//! The vectors and quaternions of `glam` and `mint`, sent exactly as the array of their components is.

use crate::coding::{Coding, Plain, SeesThrough};
use crate::facts::Facts;
use crate::{Codec, DecodeError, Describer, Sink, Source, ValueError};
use std::marker::PhantomData;

/// A vector that is made from the array `A`. Not all of them implement `From`.
trait FromArray<A> {
    fn from_array(array: A) -> Self;
}

/// The coding `C` on a vector, by way of the array `A`.
struct AsArray<C, A>(PhantomData<(C, A)>);

#[diagnostic::do_not_recommend]
impl<V: Copy + FromArray<A> + Into<A>, A, C: Coding<A>> Coding<V> for AsArray<C, A> {
    const FACTS: Facts = C::FACTS;

    #[inline]
    fn encode(value: &V, sink: &mut impl Sink) -> Result<(), ValueError> {
        C::encode(&(*value).into(), sink)
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<V, DecodeError> {
        C::decode(source).map(V::from_array)
    }

    fn describe(describer: &mut Describer) {
        C::describe(describer);
    }

    #[inline]
    fn same(a: &V, b: &V) -> bool {
        C::same(&(*a).into(), &(*b).into())
    }

    fn widths(widths: &mut Vec<u32>) -> bool {
        C::widths(widths)
    }
}

macro_rules! vectors {
    ($from:ident: $($vector:ty = $array:ty),* $(,)?) => {$(
        impl FromArray<$array> for $vector {
            #[inline]
            fn from_array(array: $array) -> Self {
                Self::$from(array)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<C: SeesThrough + Coding<$array>> Coding<$vector> for C {
            forward!($vector => AsArray<C, $array>);
        }

        #[diagnostic::do_not_recommend]
        impl crate::Numbers for $vector {
            fn count(&self) -> usize {
                Into::<$array>::into(*self).len()
            }

            fn number(&self, index: usize) -> f64 {
                Into::<$array>::into(*self)[index].into()
            }

            fn set_number(&mut self, index: usize, number: f64) {
                let mut array: $array = (*self).into();
                array.set_number(index, number);
                *self = Self::$from(array);
            }
        }

        #[diagnostic::do_not_recommend]
        impl Codec for $vector {
            forward!(Self => AsArray<Plain, $array>);
        }
    )*};
}

#[cfg(any(feature = "glam", feature = "glam-033"))]
macro_rules! glam_vectors {
    ($glam:ident) => {
        vectors! {
            from_array:
            $glam::Vec2 = [f32; 2], $glam::Vec3 = [f32; 3], $glam::Vec3A = [f32; 3], $glam::Vec4 = [f32; 4],
            $glam::DVec2 = [f64; 2], $glam::DVec3 = [f64; 3], $glam::DVec4 = [f64; 4],
            $glam::IVec2 = [i32; 2], $glam::IVec3 = [i32; 3], $glam::IVec4 = [i32; 4],
            $glam::UVec2 = [u32; 2], $glam::UVec3 = [u32; 3], $glam::UVec4 = [u32; 4],
            $glam::Quat = [f32; 4],
        }
    };
}
#[cfg(feature = "glam")]
glam_vectors!(glam);
#[cfg(feature = "glam-033")]
glam_vectors!(glam_033);

#[cfg(feature = "mint")]
macro_rules! mint_vectors {
    ($($scalar:ty),*) => {$(
        vectors! {
            from:
            mint::Vector2<$scalar> = [$scalar; 2], mint::Point2<$scalar> = [$scalar; 2],
            mint::Vector3<$scalar> = [$scalar; 3], mint::Point3<$scalar> = [$scalar; 3],
            mint::Vector4<$scalar> = [$scalar; 4],
        }
    )*};
}
#[cfg(feature = "mint")]
mint_vectors!(f32, f64, i32, u32);
#[cfg(feature = "mint")]
vectors!(from: mint::Quaternion<f32> = [f32; 4]);
