import stat

import pytest
from dotenv import dotenv_values

from tradingagents.domain.errors import InputError
from tradingagents.services.setup import save_home_variables, validate_server_url
from tradingagents.settings import Settings


def test_save_home_variables_keeps_other_lines_and_restricts_permissions(tmp_path):
    settings = Settings(home=tmp_path)
    path, value = tmp_path / ".env", "it's #a\\b $c"
    path.write_text('# mine\nexport KEY=old\nOTHER="two\nKEY=lines"\nnot a setting\nLAST=1', encoding="utf-8")
    path.chmod(0o644)
    save_home_variables(settings, {"KEY": value})
    assert path.read_text(encoding="utf-8").startswith('# mine\nOTHER="two\nKEY=lines"\nnot a setting\nLAST=1\nKEY=')
    assert (dotenv_values(path)["KEY"], stat.S_IMODE(path.stat().st_mode)) == (value, 0o600)
    with pytest.raises(InputError):
        save_home_variables(settings, {"KEY": "one\nTWO=2"})


@pytest.mark.parametrize(
    "url", ["http://me:secret@127.0.0.1/v1", "http://127.0.0.1/v1?key=secret", "secret", "http://"]
)
def test_invalid_server_url_is_rejected_without_being_quoted(url):
    with pytest.raises(InputError) as error:
        validate_server_url(Settings(), url)
    assert "secret" not in str(error.value)
