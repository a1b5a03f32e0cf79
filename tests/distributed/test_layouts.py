"""Pipelines, two-dimensional meshes, partitioned optimizers and other ways to spread a model over ranks."""

import pytest
import torch

import evalue_codec as ev
from tests.distributed import jobs
from tests.support.ranks import Ranks

pytestmark = pytest.mark.torch


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    with Ranks(4, tmp_path_factory.mktemp("layouts")) as started:
        yield started


def test_a_pipeline_under_fsdp_resumes_bit_for_bit(ranks):
    never_stopped = ranks.run(jobs.pipeline, 0, None, 6, None)
    ranks.run(jobs.pipeline, 0, "pipeline", 3, "save")
    with Ranks(4, ranks.folder) as new_processes:
        resumed = new_processes.run(jobs.pipeline, 50, "pipeline", 3, "load")
    assert len(set(never_stopped[3][0])) == 12
    assert resumed == never_stopped
    with pytest.raises(ev.ValidationError, match="each of the 4 ranks that saved it had its own"):
        ev.distributed.load({"model": {"0.weight": torch.zeros(7, 7)}}, ranks.folder / "pipeline")


def test_a_strided_shard_gets_its_own_rows(ranks):
    rows = [[0, 1, 4, 5], [2, 3, 6, 7]] * 2
    assert ranks.run(jobs.strided_rows) == [(own, list(range(8))) for own in rows]


def test_each_rank_gets_back_its_own_of_copies_that_differ(ranks):
    assert ranks.run(jobs.copies_that_differ) == [([rank] * 2, [rank] * 2) for rank in range(4)]


def test_offloaded_parameters_and_their_moments_stay_on_the_cpu(ranks):
    assert ranks.run(jobs.offloaded_to_the_cpu) == [["cpu"] * 8] * 4


@pytest.mark.parametrize(
    "job",
    [
        jobs.stages_on_other_ranks,
        jobs.stages_joined_on_the_same_ranks,
        jobs.tensor_parallel_under_fsdp,
        jobs.uneven_by_hand,
        jobs.background_on_a_subgroup,
        jobs.partitioned_optimizer,
        jobs.sharded_in_another_order,
        jobs.empty_state_dict_as_target,
        jobs.hooks_on_a_sharded_model,
    ],
    ids=lambda job: job.__name__,
)
def test_a_job_passes_its_checks_on_every_rank(ranks, job):
    assert ranks.run(job) == [None] * 4
