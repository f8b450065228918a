from pathlib import Path

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SUPPORT_")

    database_url: str
    redis_url: str
    jwt_secret: SecretStr
    data_dir: Path
    model: str = "gpt-4o-mini"
    requests_per_minute: int = 60


settings = Settings()
