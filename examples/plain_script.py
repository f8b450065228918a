"""A script that knows nothing of otel-replay, recorded whole and then replayed offline.

pip install openai
export OPENAI_API_KEY=...   # And OPENAI_BASE_URL and MODEL, for another provider.
otel-replay record --out tape.jsonl examples/plain_script.py Oslo
otel-replay replay tape.jsonl --app examples/plain_script.py
"""

import os
import random
import sys
from datetime import date

from openai import OpenAI

city = " ".join(sys.argv[1:]) or "Oslo"
mood = random.choice(["calm", "lively", "cheap"])
question = f"Today is {date.today()}. Suggest one {mood} thing to do in {city}."
reply = OpenAI().chat.completions.create(
    model=os.environ.get("MODEL", "gpt-4o-mini"), messages=[{"role": "user", "content": question}]
)
print(reply.choices[0].message.content)
