import runpy
from pathlib import Path


def test_the_reference_of_commands_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "command_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["current_page"](), "run scripts/command_reference.py"
