"""Rust"""
