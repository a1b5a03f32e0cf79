import warnings

import torch


class Mixed(torch.nn.Module):
    def forward(self, image, count, *, mask, größe, scale):
        return {"scaled": image * image, "more": (mask - 2 * größe, mask * scale + count)}


class Pair(torch.nn.Module):
    def forward(self, a, b):
        return a - b


def mixed_call(seed):
    """Its keyword arguments are in another order than at export, and its image is in C order."""
    image, mask, size = (
        torch.rand(shape, generator=torch.manual_seed(seed + n))
        for n, shape in enumerate([(2, 3, 4, 5), (4,), (4,)])
    )
    return (image, 2), {"scale": 0.5, "größe": size, "mask": mask}


def export(module, args, kwargs=None, **options):
    with warnings.catch_warnings(action="ignore"):
        from executorch.exir import to_edge

        return to_edge(torch.export.export(module, args, kwargs, **options)).to_executorch().buffer


def export_both(folder):
    """mixed.pte takes its image channels-last. plain.pte takes one tensor in C order, with up to 4 rows."""
    (image, count), named = mixed_call(0)
    arguments = (image.to(memory_format=torch.channels_last), count), dict(reversed(named.items()))
    (folder / "mixed.pte").write_bytes(export(Mixed(), *arguments))
    rows = [{0: torch.export.Dim("rows", max=4)}]
    (folder / "plain.pte").write_bytes(export(torch.nn.Softmax(1), (image,), dynamic_shapes=rows))
    (folder / "pair.pte").write_bytes(export(Pair(), (torch.ones(2), torch.ones(2))))
    return folder
