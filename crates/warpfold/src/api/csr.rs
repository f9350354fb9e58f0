//! Sparse matrices in compressed rows.

use std::fmt;
use std::marker::PhantomData;

use super::array::element::{Element, Index};
use super::array::storage::Storage;
use super::array::view::{Input, Raw};
use super::context::Context;
use crate::base::error::{Result, ensure};
use crate::sparse::matrix::Matrix;

/// A sparse matrix of `T` in compressed rows, checked and planned once for any number of products.
///
/// Row *i* is the entries from `indptr[i]` up to `indptr[i + 1]`, whose columns are in `indices`. Columns may be
/// unsorted, and may repeat. Lists on the context's device are borrowed, and those on the host are uploaded if the
/// context is a GPU's.
///
/// ```
/// # use warpfold::*;
/// let context = Context::new(Device::best())?;
/// let a = Csr::new(&context, (3, 3), &[0, 3, 3, 4], &[2, 0, 2, 1], &[1, 2, 3, 4])?;
/// let x = context.upload(&[1, 10, 100])?;
/// assert_eq!(context.spmv(&a, &x, PlusTimes)?.to_vec()?, [402, 0, 40]);
/// assert_eq!(context.spmv(&a.transposed(&context)?, &x, PlusTimes)?.to_vec()?, [2, 400, 4]);
/// # Ok::<(), Error>(())
/// ```
pub struct Csr<'a, T> {
    matrix: Matrix<'a>,
    /// What keeps its lists and its partition alive.
    storages: Vec<Storage<'a>>,
    entry: PhantomData<T>,
}

impl<'a, T: Element> Csr<'a, T> {
    /// Makes a matrix whose `shape` is its rows and its columns, and whose entries have the values in `data`.
    ///
    /// Bad row pointers, and columns out of range, are an error. On a GPU the check waits for the stream.
    pub fn new(
        context: &Context,
        shape: (usize, usize),
        indptr: &'a (impl Input<Item: Index> + ?Sized),
        indices: &'a (impl Input<Item: Index> + ?Sized),
        data: &'a (impl Input<Item = T> + ?Sized),
    ) -> Result<Self> {
        Self::of_lists(context, shape, [indptr.to_read(), indices.to_read()], Some(data.to_read()), true)
    }

    /// As [`new`](Self::new), with no check and so no wait. Bad lists then give unspecified results, but never touch
    /// other memory.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let a = Csr::new_unchecked(&context, (1, 3), &[0, 2], &[0, 2], &[2, 5])?;
    /// assert_eq!(context.spmv(&a, &context.upload(&[1, 10, 100])?, PlusTimes)?.item()?, 502);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn new_unchecked(
        context: &Context,
        shape: (usize, usize),
        indptr: &'a (impl Input<Item: Index> + ?Sized),
        indices: &'a (impl Input<Item: Index> + ?Sized),
        data: &'a (impl Input<Item = T> + ?Sized),
    ) -> Result<Self> {
        Self::of_lists(context, shape, [indptr.to_read(), indices.to_read()], Some(data.to_read()), false)
    }

    /// As [`new`](Self::new), with no values: its products skip the multiplication.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let edges = Csr::<i32>::pattern(&context, (1, 3), &[0, 2], &[0, 2])?;
    /// assert_eq!(context.spmv(&edges, &context.upload(&[1, 10, 100])?, PlusTimes)?.item()?, 101);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn pattern(
        context: &Context,
        shape: (usize, usize),
        indptr: &'a (impl Input<Item: Index> + ?Sized),
        indices: &'a (impl Input<Item: Index> + ?Sized),
    ) -> Result<Self> {
        Self::of_lists(context, shape, [indptr.to_read(), indices.to_read()], None, true)
    }

    /// As [`pattern`](Self::pattern), with no check and so no wait.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let edges = Csr::<i32>::pattern_unchecked(&context, (1, 3), &[0, 2], &[0, 2])?;
    /// assert_eq!(context.spmv(&edges, &context.upload(&[1, 10, 100])?, PlusTimes)?.item()?, 101);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn pattern_unchecked(
        context: &Context,
        shape: (usize, usize),
        indptr: &'a (impl Input<Item: Index> + ?Sized),
        indices: &'a (impl Input<Item: Index> + ?Sized),
    ) -> Result<Self> {
        Self::of_lists(context, shape, [indptr.to_read(), indices.to_read()], None, false)
    }

    /// Makes a matrix that has the entry `data[k]` at `rows[k]` and `columns[k]`, in lists of its own. The entries of
    /// a row keep their order, and those at one place are kept apart. Coordinates out of range are an error, so on a
    /// GPU this waits for the stream.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let a = Csr::from_coo(&context, (2, 3), &[1, 0, 1], &[2, 0, 2], &[3, 2, 4])?;
    /// assert_eq!(context.spmv(&a, &context.upload(&[1, 10, 100])?, PlusTimes)?.to_vec()?, [2, 700]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_coo(
        context: &Context,
        shape: (usize, usize),
        rows: &(impl Input<Item: Index> + ?Sized),
        columns: &(impl Input<Item: Index> + ?Sized),
        data: &(impl Input<Item = T> + ?Sized),
    ) -> Result<Self> {
        let rows = context.list_to_device("rows", rows.to_read())?;
        let columns = context.list_to_device("columns", columns.to_read())?;
        let data = context.to_device("data", data.to_read())?;
        let (matrix, made) = context.making(|queue, allocate| {
            Matrix::from_coo(queue, shape.into(), [&rows.0, &columns.0], Some(&data.0), allocate)
        })?;
        Self::prepared(context, matrix, made)
    }

    fn of_lists(
        context: &Context,
        shape: (usize, usize),
        [indptr, indices]: [Raw<'a>; 2],
        data: Option<Raw<'a>>,
        check: bool,
    ) -> Result<Self> {
        let (indptr, indices) =
            (context.list_to_device("indptr", indptr)?, context.list_to_device("indices", indices)?);
        let data_to_device = |data: Raw<'a>| {
            let shape = context.admit("data", data.clone())?.layout.shape();
            ensure!(shape.0.len() == 1, Value, "data must have one dimension, but their shape is {shape}");
            context.to_device("data", data)
        };
        let (data, data_storage) = data.map(data_to_device).transpose()?.unzip();
        let mut matrix = Matrix::new(shape.into(), indptr.0, indices.0, data)?;
        if check {
            context.on_queue(|queue| matrix.check(queue))?;
        }
        Self::prepared(context, matrix, [indptr.1, indices.1].into_iter().chain(data_storage).collect())
    }

    fn prepared(context: &Context, mut matrix: Matrix<'a>, mut storages: Vec<Storage<'a>>) -> Result<Self> {
        storages.extend(context.making(|queue, allocate| matrix.prepare(queue, allocate))?.1);
        Ok(Self { matrix, storages, entry: PhantomData })
    }

    /// Its rows and columns.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::Cpu)?;
    /// assert_eq!(Csr::new(&context, (1, 3), &[0, 1], &[2], &[5.0f32])?.shape(), (1, 3));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn shape(&self) -> (usize, usize) {
        self.matrix.shape().into()
    }

    /// Its transpose, in lists of its own on the same device. On a GPU this waits for the stream.
    pub fn transposed(&self, context: &Context) -> Result<Csr<'static, T>> {
        let matrix = self.admitted(context)?;
        let (matrix, made) = context.making(|queue, allocate| matrix.transposed(queue, allocate))?;
        Csr::prepared(context, matrix, made)
    }

    /// The same matrix with a copy of its entries, in the order in which a GPU multiplies a vector fastest. That pays
    /// for many products with a large matrix whose columns are scattered. Where it would not, as on the CPU, no copy is
    /// made. Floats may round otherwise than in the plain form, but are the same in every run. On a GPU this waits.
    ///
    /// ```
    /// # use warpfold::*;
    /// let context = Context::new(Device::best())?;
    /// let a = Csr::new(&context, (1, 3), &[0, 2], &[0, 2], &[2, 5])?.packed(&context)?;
    /// assert_eq!(context.spmv(&a, &context.upload(&[1, 10, 100])?, PlusTimes)?.item()?, 502);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn packed(mut self, context: &Context) -> Result<Self> {
        let matrix = self.admitted(context)?;
        if matrix.packing.is_none()
            && let (Some(packing), made) = context.making(|queue, allocate| matrix.packed(queue, allocate))?
        {
            self.matrix.packing = Some(packing);
            self.storages.extend(made);
        }
        Ok(self)
    }

    pub(crate) fn admitted(&self, context: &Context) -> Result<Matrix<'_>> {
        let admit = |storage: &Storage| context.admit("the matrix", storage.raw(self.matrix.indices())).map(drop);
        self.storages.iter().try_for_each(admit).map(|()| self.matrix.clone())
    }
}

#[cfg(feature = "sprs")]
impl<'a, T: Element> Csr<'a, T> {
    /// A view of `sprs`, as by [`new`](Self::new). It needs the feature `sprs`.
    ///
    /// ```
    /// # use warpfold::*;
    /// let (context, eye) = (Context::new(Device::best())?, sprs::CsMat::<f64>::eye(2));
    /// let a = Csr::from_sprs(&context, eye.view())?;
    /// assert_eq!(context.spmv(&a, &context.upload(&[3.0, 4.0])?, PlusTimes)?.to_vec()?, [3.0, 4.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_sprs<I: Index + sprs::SpIndex, P: Index + sprs::SpIndex>(
        context: &Context,
        matrix: sprs::CsMatViewI<'a, T, I, P>,
    ) -> Result<Self> {
        use super::array::view::Readable;
        use crate::base::array::Array;

        ensure!(matrix.is_csr(), Type, "the matrix is stored by column: pass its to_csr().view()");
        let (shape, (indptr, indices, data)) = (matrix.shape(), matrix.into_raw_storage());
        if indptr[0].index() == 0 {
            return Self::of_lists(context, shape, [indptr.to_read(), indices.to_read()], Some(data.to_read()), true);
        }
        // A slice of rows keeps the pointers of the whole, but only its own entries.
        let mut rebased = crate::base::error::reserved(indptr.len())?;
        rebased.extend(indptr.iter().map(|pointer| (pointer.index() - indptr[0].index()) as u64));
        let rebased = context.upload_list(&Array::from_slice(&rebased))?;
        let (indices, data) =
            (context.list_to_device("indices", indices.to_read())?, context.to_device("data", data.to_read())?);
        let mut matrix = Matrix::new(shape.into(), rebased.0, indices.0, Some(data.0))?;
        context.on_queue(|queue| matrix.check(queue))?;
        Self::prepared(context, matrix, vec![rebased.1, indices.1, data.1])
    }
}

impl<T: Element> fmt::Debug for Csr<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([rows, columns], indices) = (self.matrix.shape(), self.matrix.indices());
        write!(f, "Csr({rows} x {columns}, {} entries on {})", indices.count(), indices.device)
    }
}
