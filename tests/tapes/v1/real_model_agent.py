"""The agent of real_model.json: the OpenAI SDK against a real model that samples."""

from datetime import datetime

from openai import OpenAI

from otel_replay import replayable, tool


@tool
def forecast(city: str) -> dict:
    return {"city": city, "sky": "light rain", "celsius": 11}


@replayable
def plan_outing(base_url, city):
    client = OpenAI(base_url=base_url, api_key="unused", max_retries=0)
    messages = [{"role": "system", "content": "You plan day trips. Answer in one sentence."}]

    def ask(question, stream=False):
        messages.append({"role": "user", "content": question})
        reply = client.chat.completions.create(
            model="SmolLM2-135M-Instruct",
            messages=messages,
            temperature=0.9,
            max_tokens=32,
            stream=stream,
        )
        if stream:
            text = "".join(choice.delta.content or "" for each in reply for choice in each.choices)
        else:
            text = reply.choices[0].message.content
        messages.append({"role": "assistant", "content": text})
        return text

    idea = ask(f"It is {datetime.now():%A}. Suggest one thing to do in {city}.")
    weather = forecast(city)
    packing = ask(f"Expect {weather['sky']} at {weather['celsius']} C. What do I pack?", True)
    return [idea, packing, ask("Give the trip a title.")]
