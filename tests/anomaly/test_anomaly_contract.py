"""The promises of every learner that also hold for one that tells no classes apart."""

import pytest

from tests.learners import test_contract as contract

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(
    "promise",
    [
        contract.test_scikit_learn_checks,
        contract.test_predicting_changes_nothing,
        contract.test_inputs_are_neither_changed_nor_kept,
        contract.test_a_seed_repeats_a_run,
        contract.test_the_way_rows_are_split_into_entries_changes_no_prediction,
        contract.test_an_unknown_setting_is_named,
    ],
)
def test_it_keeps_the_promise(promise):
    promise("anomaly")


@pytest.mark.parametrize("budget", [None, 0.2])
def test_a_restored_operator_continues_bit_for_bit(budget):
    contract.test_a_restored_operator_continues_bit_for_bit("anomaly", budget)
