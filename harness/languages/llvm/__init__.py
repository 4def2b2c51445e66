"""LLVM"""
