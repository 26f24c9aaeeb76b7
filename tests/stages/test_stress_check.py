def test_the_sweep_over_concurrency_reaches_the_record(make_driver):
    driver = make_driver(stress={"requests": 2, "concurrency": [1, 3]})
    run = driver.register("tiny/llama")
    driver.deploy(run)
    stress = driver.record(run.submission_id).stress
    assert [(level.concurrency, level.requests) for level in stress.levels] == [(1, 2), (3, 6)]
    assert stress.max_concurrency == 3
