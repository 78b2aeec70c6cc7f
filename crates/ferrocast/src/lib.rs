//! A fast optimizing compiler from LLVM IR to GPU code.
