"""A column that restates the outcome stops the run. A strong predictor does not."""

import numpy as np
import pandas as pd
import pytest
from helpers import job, offered, patients

from survlab import SurvlabError
from survlab.advice import parse_list
from survlab.data.datasets import survset
from survlab.data.spells import Spells
from survlab.data.user.leaks import refuse_leaks
from survlab.data.user.source import Selection
from survlab.tables.cells import Labels

FRAME = patients(300)
DAYS, DIED, RANDOM = FRAME.days, FRAME.died == 1, np.random.default_rng(0)
LEAKS = {
    "months": (DAYS / 30.44).round(1),
    "whole quarters": DAYS // 91,
    "log time with slips": np.log(DAYS).mask(FRAME.index < 2, 9),
    "time as a band": pd.cut(DAYS, [0, 20, 60, 1e4], labels=["short", "middling", "long"]),
    "alive at 50 days": DAYS > 50,
    "days to death": DAYS.where(DIED),
    "days to death or 0": DAYS.where(DIED, 0),
    "days to relapse": DAYS.where(RANDOM.random(300) < 0.6, DAYS * RANDOM.random(300)),
    "age at exit": FRAME["âge"] + DAYS / 36.525,
    "date of death": (FRAME.entered + pd.to_timedelta(DAYS, "D")).where(DIED),
    "cause": pd.Series(RANDOM.choice(["heart", "cancer"], 300)).where(DIED),
    "cause if known": pd.Series(RANDOM.choice(["heart", None], 300)).where(DIED),
    "cause or none": pd.Series(RANDOM.choice(["heart", "cancer"], 300)).where(DIED, "none"),
    "cause or none, some unknown": pd.Series(RANDOM.choice(["heart", "cancer", "none"], 300)).where(
        DIED, "none"
    ),
    "died in 50 days": (DIED & (DAYS < 50)) * 1,
    "weeks to relapse": (DAYS.where(RANDOM.random(300) < 0.6, DAYS * RANDOM.random(300)) / 7).round(
        1
    ),
    "copy": DIED * 1,
    "copy with slips": np.where(DIED ^ (FRAME.index < 3), "dead", "alive"),
    "reversed copy": 2 - DIED,
    "died of cancer": DIED & (RANDOM.random(300) < 0.7),
    "progressed or died": np.where(DIED | (RANDOM.random(300) < 0.25), "yes", "no"),
    "visits": RANDOM.poisson(DAYS / 10),
    "doses": 1 + RANDOM.poisson(DAYS / 5 * RANDOM.gamma(4, 0.25, 300)),
    "cost": DAYS * RANDOM.lognormal(3, 0.4, 300),
}


def cohort(frame, **settings):
    return Selection(time="days", event="died", **settings).cohort(frame)


def ways_on(error):
    """Each offer as settings, like {"drop": ["a", "b"]}."""
    offers = ([text.removeprefix("data.").split("=", 1) for text in way] for way in offered(error))
    return [
        {name: items if name == "entry" else parse_list(items) for name, items in offer}
        for offer in offers
    ]


def check(columns, time, event, drop=(), allow=(), entry=None):
    """The refusal, or None. Dropped categories are not read, as in a user's table."""
    values = {n: v if isinstance(v, Labels) else np.array(v, float) for n, v in columns.items()}
    dropped = {name: None if isinstance(values[name], Labels) else values[name] for name in drop}
    try:
        kept = {name: column for name, column in values.items() if name not in (*drop, entry)}
        spells = Spells(
            np.array(time, float), np.array(event, bool), np.arange(len(time)), values.get(entry)
        )
        refuse_leaks(kept, [spells], dropped, allow)
    except SurvlabError as error:
        return error
    return None


def first_offer(columns, time, event, **given):
    """The first way on, or None if the table passes. Every way on must let it pass."""
    if (error := check(columns, time, event, **given)) is None:
        return None
    for way in ways_on(error):
        assert check(columns, time, event, **given | way) is None
    return ways_on(error)[0]


class Trial:
    """Staggered entry, with death and a relapse that can come before it."""

    def __init__(self, rows=300, seed=0, last_day=None):
        self.random = random = np.random.default_rng(seed)
        self.age = random.normal(62, 10, rows)
        death, relapse = random.exponential(900 * np.exp((62 - self.age) / 20), (2, rows))
        end = last_day or random.uniform(200, 2500, rows)
        self.days, self.died = np.ceil(np.minimum(death, end)), death < end
        self.relapsed = relapse < np.minimum(death, end)
        self.relapse_days = np.minimum(np.ceil(relapse), self.days)
        self.columns = {"age": self.age // 1, "arm": random.random(rows) < 0.5}

    def with_gaps(self, values, share):
        return np.where(self.random.random(np.shape(values)) < share, np.nan, values)

    def offer(self, columns, **given):
        return first_offer(self.columns | columns, self.days, self.died, **given)


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_stops_the_run_by_name_until_dropped_or_allowed(name):
    frame = FRAME.assign(**{name: LEAKS[name]})
    with pytest.raises(SurvlabError, match=f"given away: '{name}' ") as refusal:
        cohort(frame)
    assert ways_on(refusal.value) == [{"drop": [name]}, {"allow": [name]}]
    assert name not in cohort(frame, drop=name).features
    assert (name in cohort(frame, allow=name).features) == (name != "date of death")


def test_whole_years_give_the_time_away_too():
    year = 2000 + 10 * RANDOM.random(300)
    with pytest.raises(SurvlabError, match="'last' gives the follow-up time"):
        cohort(FRAME.assign(first=year // 1, last=(year + DAYS / 60) // 1))


def test_the_year_of_entry_and_the_cut_off_date_pass():
    entry, death = 3650 * RANDOM.random(3000), RANDOM.exponential(200_000, 3000)
    start = pd.Timestamp("2000-01-01") + pd.to_timedelta(entry // 1, "D")
    end = start + pd.to_timedelta(np.minimum(death, 4000 - entry) // 1, "D")
    frame = pd.DataFrame(
        {
            "start": start,
            "end": end,
            "died": death < 4000 - entry,
            "year": start.year,
            "cut_off": "2011-01-01",
        }
    )
    assert list(Selection(start="start", end="end", event="died").cohort(frame).features) == [
        "year"
    ]


def test_a_second_date_of_the_last_contact_is_a_leak():
    left = FRAME.entered + pd.to_timedelta(DAYS, "D")
    frame = FRAME.assign(left=left, last_seen=left).drop(columns="days")
    with pytest.raises(SurvlabError, match="'last_seen' repeats the follow-up time"):
        Selection(start="entered", end="left", event="died").cohort(frame)


@pytest.mark.parametrize("rows", [30, 200, 3000])
@pytest.mark.parametrize("follow_up", [0.3, 3, np.inf])
def test_strong_predictors_pass(rows, follow_up):
    for seed in range(8):
        random = np.random.default_rng(seed)
        x, group = random.normal(size=rows), random.random(rows) < 0.5
        for name, log_hazard in [("x", 3 * x), ("group", np.log(20) * (group - 0.5))]:
            death = random.exponential(np.exp(-log_hazard))
            frame = pd.DataFrame({"x": x, "group": group, "days": death.clip(max=follow_up)})
            assert name in cohort(frame.assign(died=death < follow_up)).features


def test_thousands_of_noise_columns_on_few_patients_pass():
    noise = np.hstack([RANDOM.normal(size=(40, 2000)), RANDOM.random((40, 2000)) < 0.2])
    assert (
        cohort(pd.DataFrame(noise).add_prefix("g").join(FRAME[["days", "died"]])).features.shape[1]
        == 4000
    )


def test_survset_is_checked_too(monkeypatch):
    with pytest.raises(SurvlabError, match="'los' repeats the follow-up time"):
        job("data=survset", "data.name=grace").source.load()
    monkeypatch.setattr(survset, "OUTCOME_COLUMNS", {})
    with pytest.raises(SurvlabError, match="'chapter' tells who had the event"):
        job("data=survset", "data.name=flchain").source.load()


@pytest.mark.parametrize(
    "name", ["gbsg2", "whas500", "aids", "support", "support_full", "veteran", "lung"]
)
def test_the_catalogue_passes(name):
    assert len(job(f"data={name}").source.load())


@pytest.mark.parametrize("rows", [120, 6000])
@pytest.mark.parametrize("unit", [1, 30.4375, 365.25])
@pytest.mark.parametrize("counts_death", [False, True])
def test_another_endpoint_is_named_with_its_flag(rows, unit, counts_death):
    trial = Trial(rows)
    flag = trial.relapsed | (trial.died & counts_death)
    columns = {"when": (trial.relapse_days / unit).round(2), "what": Labels(1 - flag, ["a", "b"])}
    assert trial.offer(columns) == {"drop": ["when", "what"]}
    assert trial.offer(columns, drop=["when"]) == {"drop": ["when", "what"]}


def test_a_relapse_time_that_is_empty_or_the_last_scan_is_no_entry_time():
    trial = Trial()
    last_scan = np.maximum(trial.days - trial.random.integers(1, 60, 300), 0)
    for flag, otherwise in [(trial.relapsed, np.nan), (trial.relapsed | trial.died, last_scan)]:
        when = np.where(flag, trial.relapse_days, otherwise)
        assert trial.offer({"when": when, "what": flag}) == {"drop": ["when", "what"]}


def test_death_is_named_where_the_outcome_is_relapse():
    trial = Trial()
    died = trial.died & (trial.relapsed | (trial.random.random(300) < 0.2))
    columns = trial.columns | {"when": trial.days, "what": died}
    assert first_offer(columns, trial.relapse_days, trial.relapsed) == {"drop": ["when", "what"]}


def test_an_allowed_time_vouches_for_its_flag():
    trial = Trial()
    assert not trial.offer({"when": trial.relapse_days, "what": trial.relapsed}, allow=["when"])


@pytest.mark.parametrize("seed", range(5))
def test_a_group_that_all_die_early_passes_but_a_cause_of_death_does_not(seed):
    random = np.random.default_rng(seed)
    spread = random.random(600) < 0.25
    death = random.exponential(np.where(spread, 250, 2800))
    days, died = death.clip(max=1826), death < 1826
    site = Labels(np.where(spread, random.integers(0, 2, 600), -1), ["liver", "lung"])
    columns = {"spread": spread, "site": site, "cause": died & (random.random(600) < 0.6)}
    assert first_offer(columns, days, died) == {"drop": ["cause"]}


@pytest.mark.parametrize("genes", [20, 250, 20_000])
def test_age_at_last_contact_is_found_among_genes_with_gaps(genes):
    trial = Trial(200)
    values = trial.with_gaps(trial.random.normal(8, 1, (genes, 200)), 0.08)
    columns = {f"gene {number}": gene for number, gene in enumerate(values)}
    columns["last"] = trial.with_gaps((trial.age + trial.days / 365.25) // 1, 0.1)
    assert trial.offer(columns) == {"drop": ["last"]}


def test_age_at_last_contact_is_found_in_other_units_and_beside_a_settled_age():
    trial = Trial()
    columns = {"last": (trial.age * 365.25 + trial.days).round()}
    assert trial.offer(columns) == {"drop": ["last"]}
    assert trial.offer(columns, drop=["age"]) == {"drop": ["age", "last"]}
    assert trial.offer(columns, allow=["age"]) == {"drop": ["last"]}


def test_a_sum_of_three_is_found():
    trial = Trial()
    first, second = trial.random.normal(0, 2000, (2, 300))
    columns = {"first": first, "second": second, "all": first + second + trial.days}
    assert trial.offer(columns) == {"drop": ["all"]}


@pytest.mark.parametrize("last_day", [None, 1400])
def test_a_total_is_named_and_its_rate_is_not(last_day):
    trial = Trial(last_day=last_day)
    rate = trial.random.lognormal(3, 2, 300)  # so varied that the total alone tells little
    total = rate * trial.days * trial.random.normal(1, 0.03, 300)
    assert trial.offer({"rate": rate, "total": total}) == {"drop": ["total"]}
    assert trial.offer({"visits": trial.random.poisson(trial.days / 90)}) == {"drop": ["visits"]}


def test_a_predictor_that_is_proportional_to_the_expected_time_passes():
    random = np.random.default_rng(0)
    expected = random.lognormal(6, 2, 600)
    death = random.exponential(expected)
    for end in (np.inf, 1000, random.uniform(0, 3000, 600)):
        assert check({"expected": expected}, np.minimum(death, end), death < end) is None


def test_the_lists_repeat_what_was_given_and_are_never_cut_short():
    trial = Trial()
    copies = {f"copy, no. {number}": trial.days * (number + 2) for number in range(130)}
    error = check(trial.columns | copies, trial.days, trial.died, drop=["arm"], allow=["age"])
    drop, allow = ways_on(error)
    assert (drop["drop"][0], sorted(drop["drop"][1:])) == ("arm", sorted(copies))
    assert (allow["allow"][0], sorted(allow["allow"][1:])) == ("age", sorted(copies))
    assert "120 more are listed below" in str(error)


@pytest.mark.parametrize("digits", [0, 1])
def test_an_entry_time_is_named_first_and_never_dropped(digits):
    trial = Trial()
    entry, leaving = trial.age.round(digits), (trial.age + trial.days / 365.25).round(digits)
    columns = {"since": leaving - entry, "entry": entry}
    message = str(check(columns, leaving, trial.died))
    assert message.startswith("'entry' looks like an entry time")
    assert "'since' is the time since 'entry'" in message
    assert first_offer(columns, leaving, trial.died) == {"entry": "entry", "drop": ["since"]}
    assert first_offer(columns, leaving, trial.died, allow=["entry"]) == {"drop": ["since"]}
    assert first_offer({"entry": entry}, leaving, trial.died) == {"entry": "entry"}
    columns = {"entry": entry, "leaving": leaving}
    assert first_offer(columns, leaving - entry, trial.died) == {"drop": ["leaving"]}


def test_an_entry_time_may_be_rounded_up_past_the_time():
    trial = Trial()
    leaving = trial.age + trial.days / 365.25
    assert (trial.age.round() > leaving).mean() > 0.02
    assert first_offer({"entry": trial.age.round()}, leaving, trial.died) == {"entry": "entry"}


def test_the_start_of_start_stop_rows_is_named():
    trial = Trial(150)
    split = trial.relapse_days < trial.days
    start = np.append(np.zeros(150), trial.relapse_days[split])
    stop = np.append(trial.relapse_days, trial.days[split])
    event = np.append(trial.died & ~split, trial.died[split])
    assert first_offer({"start": start}, stop, event) == {"entry": "start"}


def test_being_below_the_time_is_no_sign_of_entry():
    trial = Trial()
    small = {"small": trial.random.random(300), "near": trial.random.uniform(25, 30, 300)}
    assert check(small, trial.days + 30, trial.died) is None


def test_a_time_rounded_down_is_a_leak_and_no_entry_time():
    trial = Trial()
    assert trial.offer({"down": trial.days // 30 * 30}) == {"drop": ["down"]}


def test_every_offer_works_when_pasted(shell, tmp_path):
    trial = Trial(120)
    entry, years = trial.age.round(1), (trial.days / 365.25).round(1).clip(0.1)
    columns = {"age (in)": entry, "it's, years": years, "exit": entry + years, "died": trial.died}
    pd.DataFrame(columns).to_csv(tmp_path / "ages.csv", index=False)
    for time in ("exit", "it's, years"):
        settings = {"time": time, "event": "died"}
        with pytest.raises(SurvlabError) as refusal:
            Selection(**settings).cohort(tmp_path / "ages.csv")
        given = ["data=file", "data.path=ages.csv", f'data.time="{time}"', "data.event=died"]
        for way in offered(refusal.value):
            shell("train", *given, "model=cox", "seeds=1", "explain=false", "logger=none", *way)


@pytest.mark.parametrize("rows", [1, 2, 20])
@pytest.mark.parametrize("event", [False, True])
def test_degenerate_tables_pass(rows, event):
    columns = {"empty": np.full(rows, np.nan), "zero": np.zeros(rows), "huge": np.full(rows, 1e300)}
    assert check(columns, np.zeros(rows), np.full(rows, event)) is None


@pytest.mark.parametrize("name", ["channing", "mgus2_age"])
def test_real_entry_times_are_named(reference, name):
    frame = pd.read_csv(reference / "reference" / "outcomes" / f"{name}.csv")
    time, event = frame.pop("exit"), frame.pop("event")
    assert first_offer(dict(frame), time, event) == {"entry": "entry"}
