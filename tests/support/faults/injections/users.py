"""What a user does to a run."""


def _cancel(case):
    case.await_moment()
    case.strike("cancel")
    answer = case.stand.ask("POST", f"runs/{case.run}/cancel", first=case.dice.randrange(2))
    assert answer.status_code in (200, 409), answer.text
    case.await_end()
    case.note_finished_trials()
    result = case.result()
    # Only a run whose trials were all done may get away.
    if result["status"] == "succeeded":
        case.struck_at = None
    return result["status"]


def cancel(case):
    case.endings = {"cancelled", "succeeded"}
    _cancel(case)


def cancel_and_resume(case):
    """Sometimes with one more repetition."""
    status = _cancel(case)
    assert status in ("cancelled", "succeeded"), f"the run {status}"
    if status == "cancelled":
        case.repeat = (repeat := case.dice.choice([None, None, 2])) or 1
        case.note(f"resume with repeat {repeat}")
        answer = case.stand.ask("POST", f"runs/{case.run}/resume", json={"repeat": repeat})
        assert answer.is_success, answer.text
        case.await_end()
        assert len(case.result()["resumptions"]) == 1, "the resumption is not listed"
