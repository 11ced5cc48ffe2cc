"""The lab: Debian roots built in layers, and QEMU guests that boot from them."""
