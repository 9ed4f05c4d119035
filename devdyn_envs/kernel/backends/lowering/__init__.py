"""The lowering of kernels to LLVM IR through Numba, which both back ends share."""
