"""Two contracts for import-linter, which `make lint` runs. Imports inside functions count too."""

import graphlib

from importlinter import Contract, ContractCheck, output


class _Rule(Contract):
    """A contract that is broken if `faults` gives any."""

    def faults(self, graph):
        raise NotImplementedError

    def check(self, graph, verbose):
        faults = list(self.faults(graph))
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(fault)


class NoCycles(_Rule):
    """No module imports itself by way of others."""

    def faults(self, graph):
        imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
        try:
            graphlib.TopologicalSorter(imports).prepare()
        except graphlib.CycleError as error:
            yield " -> ".join(reversed(error.args[1]))


class NoPrivateModules(_Rule):
    """A module whose name starts with an underscore is imported only from inside its own folder."""

    def faults(self, graph):
        for module in sorted(graph.modules):
            for importer in sorted(graph.find_modules_that_directly_import(module)):
                if not f"{importer}.".startswith(_home_of(module)):
                    yield f"{importer} -> {module}"


def _home_of(module):
    """Give the prefix of the modules that may import this one. Its innermost private part decides."""
    parts = module.split(".")
    private = [at for at, part in enumerate(parts) if part.startswith("_")]
    return "".join(f"{part}." for part in parts[: max(private, default=0)])
