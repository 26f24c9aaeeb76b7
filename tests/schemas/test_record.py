from datetime import date, datetime

from audition.schemas.record import Record


def record(**fields):
    required = {name: None for name, field in Record.model_fields.items() if field.is_required()}
    basics = {
        "submission_id": "a-b_v1",
        "developer_uid": "someone",
        "status": "torndown",
        "reason": "",
        "admitted": False,
        "attempt": 1,
        "timestamp": datetime.fromisoformat("2024-04-02T07:47:10+00:00"),
        "model_repo": "hflserdaniel/chai_s6_13b_slp3",
        "generation_params": {},
        "formatter": {},
        "reward_formatter": {},
        "stages": [],
    }
    return Record(**required | basics | fields)


def test_derived_fields_match_a_record_of_the_original():
    real = record(model_num_parameters=13015864320, num_wins=2334, num_battles=5344)
    assert real.model_size == "13B"
    assert real.win_ratio == 0.43675149700598803
    assert real.us_pacific_date == date(2024, 4, 2)
    assert real.model_group == "hflserdaniel/chai_s6_13b"
    assert real.display_name == "a-b_v1"


def test_the_pacific_date_lags_utc():
    assert record(timestamp="2024-04-02T06:59:00+00:00").us_pacific_date == date(2024, 4, 1)
