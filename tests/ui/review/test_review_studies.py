import drawn
import pandas as pd
from driving import LEFT, answer_dialogs, settle_dock, wait_until
from qtpy.QtTest import QTest

from napari_cytoseg import Settings
from napari_cytoseg.project.reviewing import review_project
from napari_cytoseg.review.studies.trials import method_of


def open_study(dock, name):
    dock.tabs.bar.choose("Improve")
    dock.studies.bar.choose(name)
    settle_dock(dock)
    return dock.studies.page


def test_compare_keeps_its_results_when_cancelled_and_a_click_previews_and_another_adopts(
    dock, entries, give_reading, tmp_path, monkeypatch
):
    session, page = dock.session, open_study(dock, "Compare")
    page.scheme.pick("paper")
    page.start.click()
    settle_dock(dock)
    assert dock.status.is_error and "too little to hold out" in dock.status.text
    give_reading(entries[2])
    session.change_settings(fuzziness=3)
    before, layers = session.settings, session.viewer.layers
    page.start.click()
    wait_until(lambda: len(page.results) > 4)
    dock.status_line.cancel.click()
    settle_dock(dock)
    square = page.squares["RGB", "svm"]
    assert len(page.results) < 60 and page.start.text() == "Go on comparing" and square.text().endswith("%")
    assert page.squares["default"].text().endswith("with the PDE added")

    square.click()
    settle_dock(dock)
    assert layers["Preview"].data.any() and not layers["Outlines"].visible and session.settings == before
    square.click()
    settle_dock(dock)
    assert (session.settings.classifier, session.settings.color_space, session.settings.fuzziness) == (
        "svm",
        "RGB",
        3,
    )
    assert "Preview" not in layers and layers["Outlines"].visible
    page.revert.click()
    assert session.settings == before

    page.fold.header.click()
    assert "The best segmentations" in page.tables.text()
    answer_dialogs(monkeypatch, tmp_path / "comparison.html")
    page.save.click()
    settle_dock(dock)
    assert len(pd.read_csv(tmp_path / "comparison.csv")) == 2 * len(page.results)


def test_compare_varies_the_users_own_settings_and_yours_follows_them(
    dock, entries, give_reading, tmp_path, monkeypatch
):
    session, page = dock.session, open_study(dock, "Compare")
    for entry in entries[1:3]:
        give_reading(entry, centres=drawn.CENTRES[1:])
    session.change_settings(nucleus_strictness=-1)
    page.start.click()
    wait_until(lambda: len(page.results) > 2)
    dock.status_line.cancel.click()
    settle_dock(dock)
    square, mistakes = page.squares["RGB", "network"], session.viewer.layers["Mistakes"]
    error, line = square.text(), session.viewer.canvas.overlays.text
    assert error.endswith("%") and mistakes.data.any() and line.visible
    square.click()
    settle_dock(dock)
    assert not mistakes.data.any() and not line.visible
    square.click()
    settle_dock(dock)
    assert session.settings == Settings(nucleus_strictness=-1, color_space="RGB") and mistakes.data.any()
    assert page.squares["present"].toolTip() == square.toolTip() and page.squares["present"].text() == error
    session.change_settings(nucleus_strictness=1)
    assert "compare again" in page.squares["present"].text()
    answer_dialogs(monkeypatch, tmp_path / "own.html")
    page.save.click()
    settle_dock(dock)
    assert "Final, with your other settings" in (tmp_path / "own.html").read_text(encoding="utf-8")


def test_a_sweep_on_held_out_strokes_gives_a_picture_a_value(dock, entries):
    session, page = dock.session, open_study(dock, "Sweep")
    drawn.paint(entries[2], drawn.strokes())
    offered = [page.setting.itemText(index) for index in range(page.setting.count())]
    assert not any("seed" in text or "Fuzziness" in text for text in offered)
    page.setting.pick("watershed_alpha")
    page.start.click()
    settle_dock(dock)
    assert page.pictures.count() >= 9 and "held-out strokes" in page.about.text()
    for _ in range(2):
        QTest.mouseClick(
            page.pictures.viewport(), LEFT, pos=page.pictures.visualItemRect(page.pictures.item(0)).center()
        )
        settle_dock(dock)
    assert session.settings == Settings(watershed_alpha=0)


def test_a_cancelled_search_can_still_be_checked_and_adopted(dock, entries, give_reading):
    session, page = dock.session, open_study(dock, "Tune")
    for entry in entries[1:]:
        give_reading(entry)
    bad = Settings.preset("paper").replace(classifier="bayes", nucleus_erosions=12)
    session.set_settings(bad)
    page.budget.pick(3600)
    page.start.click()
    wait_until(
        lambda: (
            page.tuner
            and page.tuner.steps
            and page.tuner.steps[-1].best_error < page.tuner.steps[0].error / 2
        )
    )
    dock.status_line.cancel.click()
    settle_dock(dock)
    assert page.conclude.isVisible() and not page.use.isVisible()
    page.conclude.click()
    settle_dock(dock)
    assert "cut the error" in page.outcome.text() and session.settings == bad
    assert "check is on 1 other image" in page.about.text()
    page.use.click()
    assert session.settings == page.verdict.settings != bad

    def provenances():
        return sorted(image.provenance for image in review_project(session.project, session.cache).images)

    assert provenances() == ["held out", "trained on", "tuned on", "tuned on"]
    page.revert.click()
    assert provenances() == ["held out"] * 3 + ["trained on"]


def test_going_back_undoes_all_that_was_adopted_and_nothing_else(dock, entries):
    session, page = dock.session, open_study(dock, "Sweep")
    drawn.paint(entries[2], drawn.strokes())
    for name, value in (("join_lobes", False), ("fixed_centres", True)):
        page.method.pick(method_of(name))
        page.setting.pick(name)
        page.start.click()
        settle_dock(dock)
        assert name != "join_lobes" or "does not change the error" in dock.status.text
        page.adopt(session.settings.replace(**{name: value}), name)
    session.change_settings(fuzziness=3)
    page.revert.click()
    assert session.settings == Settings(fuzziness=3)
