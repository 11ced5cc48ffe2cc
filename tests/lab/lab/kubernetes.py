"""Real Kubernetes, helm, containerd and promtool, and the image of the checkout."""

from . import conda, debian, product
from .layer import Layer, build_layer
from .root import Root

PREFIX = "/opt/kubernetes"
FROM_CONDA = [f"kubernetes-{part}=1.34" for part in ("server", "node", "client")]
FROM_CONDA += ["kubernetes-helm=3"]
PACKAGES = ["containerd", "runc", "containernetworking-plugins", "openssl"]
# Debian 12's etcd is too old for this Kubernetes, and its promtool comes only with the server.
FROM_TRIXIE = ["etcd-server/trixie", "promtool/trixie"]
IMAGE = "/lab/image.oci.tar"


def tools() -> Layer:
    """The layer's own files can be laid over any guest."""

    def recipe(root: Root) -> None:
        root.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755)
        root.run("apt-get", "update")
        root.install(*PACKAGES)
        debian.add_suite(root, "trixie")
        debian.unpack(root, "/tmp/trixie", *FROM_TRIXIE)
        root.run(
            "sh", "-c", "cp /tmp/trixie/usr/bin/etcd /tmp/trixie/usr/bin/promtool /usr/local/bin"
        )
        for index, package in enumerate(FROM_CONDA):
            conda.install(root, f"{PREFIX}/{index}", package)
        root.run("sh", "-c", f"ln -s {PREFIX}/*/bin/* /usr/local/bin")

    depends = [FROM_CONDA, PACKAGES, FROM_TRIXIE]
    return build_layer("kubernetes", "downloading Kubernetes", debian.base(), recipe, [], depends)


def image() -> Layer:
    """The layer's own files have only the archives, and can be laid over any guest."""

    def recipe(root: Root) -> None:
        with debian.base().scratch() as builder:
            product.copy_compiled_sources(builder, "/tmp/peermem")
            archive = builder.run("make", "-s", "-C", "/tmp/peermem", "image").split()[-1]
            root.copy_in(builder / f"tmp/peermem/{archive}", IMAGE)
            # No registry can be reached, so the image that holds a pod's namespaces is made from ours.
            layout = "/tmp/peermem/build/image/layout"
            tag = builder.run("umoci", "list", "--layout", layout).strip()
            sleep = ["--config.entrypoint=sleep", "--config.cmd=1000000"]
            builder.run("umoci", "config", "--image", f"{layout}:{tag}", *sleep)
            builder.run("tar", "-C", layout, "-cf", "/tmp/pause.oci.tar", ".")
            root.copy_in(builder / "tmp/pause.oci.tar", "/lab/pause.oci.tar")

    depends = [product.packages().identity]
    return build_layer("image", "building the image", debian.base(), recipe, [], depends)
