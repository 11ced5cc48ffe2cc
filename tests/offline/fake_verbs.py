"""Builds the stand-in of tests/bench/fake_verbs.c under the names of libibverbs and libcuda."""

from lab import host

VERSIONS = """IBVERBS_1.1 { ibv_reg_mr; }; IBVERBS_1.8 { ibv_reg_mr_iova2; };
    IBVERBS_1.12 { ibv_reg_dmabuf_mr; }; IBVERBS_1.15 { ibv_reg_mr_ex; };"""


def build(folder):
    library = folder / "libibverbs.so.1"
    (folder / "versions").write_text(VERSIONS)
    linking = f"-Wl,-soname,{library.name},-Bsymbolic-functions,--version-script={folder}/versions"
    source = host.CHECKOUT / "tests/bench/fake_verbs.c"
    host.execute("cc", "-O2", "-shared", "-fPIC", linking, "-o", library, source)
    (folder / "libcuda.so.1").symlink_to(library.name)
    return library
