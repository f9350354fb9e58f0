//! Segments of keys, and the lists that segments show. These are made of calls, which `segments.rs` lies below.

use super::array::buffer::Buffer;
use super::array::shaped::Shaped;
use super::array::source::Source;
use super::calls::compact::Repeat;
use super::calls::group::Unique;
use super::context::Context;
use super::segments::Segments;
use crate::base::dtype::DType;
use crate::base::error::{Result, ensure, error};
use crate::erased::{self, Each, Scalar};

impl Segments<'static> {
    /// Groups items by their `keys`: numbers, tuples or records. It also gives each segment's key. Those are sorted, as
    /// [`Unique`]'s are. On a GPU this waits for the stream.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let (groups, keys) = Segments::from_keys(&context, &context.upload(&[70u64, 30, 70])?)?;
    /// assert_eq!(keys.to_vec()?, [30, 70]);
    /// assert_eq!(context.segment_reduce(&context.upload(&[4i32, 9, 2])?, &groups, Sum)?.to_vec()?, [9, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_keys<K: Source + ?Sized>(context: &Context, keys: &K) -> Result<(Self, Buffer<K::Item>)> {
        let (keys, ids) = Unique::new(keys).inverse().run(&context.managed())?;
        Ok((Self::from_ids(context, &ids.buffer, keys.buffer.len())?, keys.buffer))
    }
}

impl Segments<'_> {
    /// A copy of where each segment starts, and last where they end. For unsorted ids these count along the
    /// [`order`](Self::order). Ranges have none.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let groups = Segments::from_ids_dropping(&context, &[1, -1, 0, 1], 2)?;
    /// assert_eq!(groups.offsets(&context)?.to_vec()?, [0, 1, 3]);
    /// assert_eq!(groups.order(&context)?.to_vec()?, [2, 0, 3, 1]);
    /// assert_eq!(groups.ids(&context)?.to_vec()?, [1, -1, 0, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn offsets(&self, context: &Context) -> Result<Buffer<i64>> {
        match self.admitted(context)? {
            erased::Segments::Ranges(_) => Err(error!(Value, "ranges have no offsets: they may overlap or leave gaps")),
            segments => list(context, Each { source: segments.first_list().clone().into(), dtype: DType::I64 }),
        }
    }

    /// A copy of the stable permutation that lists the items segment by segment, and last any that were dropped. Only
    /// segments of ids or keys have one.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert_eq!(Segments::from_ids(&context, &[1, 0, 1], 2)?.order(&context)?.to_vec()?, [1, 0, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn order(&self, context: &Context) -> Result<Buffer<i64>> {
        list(
            context,
            match self.admitted(context)? {
                erased::Segments::Shuffled { order, .. } => Each { source: order.into(), dtype: DType::I64 },
                erased::Segments::Offsets(erased::Offsets {
                    format: erased::SegmentFormat::Ids,
                    checked: Some(all),
                    ..
                }) => Each::numbers(context.device(), all.end, DType::I64)?,
                _ => return Err(error!(Value, "only segments of ids or keys have an order")),
            },
        )
    }

    /// The segment of each item, or -1 for one that is in none. Offsets give one for each item before their last.
    /// Ranges have none.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert_eq!(Segments::from_offsets(&context, &[0, 2, 2, 3])?.ids(&context)?.to_vec()?, [0, 0, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn ids(&self, context: &Context) -> Result<Buffer<i64>> {
        ensure!(!matches!(self.erased, erased::Segments::Ranges(_)), Value, "ranges have no ids: they may overlap");
        let numbers = list(context, Each::numbers(context.device(), self.len(), DType::I64)?)?;
        Ok(context.managed().run_exactly(&Repeat::over(&numbers, self), Scalar::Int(-1))?.buffer)
    }
}

fn list(context: &Context, mut each: Each) -> Result<Buffer<i64>> {
    context.managed().run_to_results::<Shaped<i64>>(&mut each).map(|results| results.buffer)
}
