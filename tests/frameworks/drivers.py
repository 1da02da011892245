"""One turn of a conversation, through each real framework and the gateway."""

import asyncio

import agents
from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient

from tests.support.provider import Reply, tool_call
from turnkeep import Gateway
from turnkeep.integrations.agent_framework import TurnkeepHistoryProvider
from turnkeep.integrations.openai_agents import TurnkeepSession

agents.set_tracing_disabled(True)


def weather(city: str) -> str:
    """Reports the weather."""
    return f"Sunny in {city}"


def script_weather(provider, *cities, before_answer=None):
    calls = [tool_call(f"call-{city}", "weather", city=city) for city in cities]
    provider.script(
        Reply("Looking.", tool_calls=calls), Reply(f"{cities[0]} is sunny.", before=before_answer)
    )


def weather_turn(question, *cities):
    """What `transcript` gives for a turn that `script_weather` scripted."""
    return [
        ("user", question),
        ("assistant", "Looking."),
        *(("call", f"call-{city}", "weather", f'{{"city": "{city}"}}') for city in cities),
        *(("result", f"call-{city}", f"Sunny in {city}") for city in cities),
        ("assistant", f"{cities[0]} is sunny."),
    ]


def transcript(messages):
    """A request's content, without the spelling in which frameworks differ."""
    lines = []
    for message in messages:
        if message["role"] == "tool":
            lines.append(("result", message["tool_call_id"], message["content"]))
        elif message.get("content"):
            lines.append((message["role"], message["content"]))
        for call in message.get("tool_calls") or ():
            lines.append(("call", call["id"], call["function"]["name"], call["function"]["arguments"]))
    return lines


def framework_agent(client, store, tools=(weather,), **options):
    chat = OpenAIChatCompletionClient(model="scripted", async_client=client)
    return Agent(client=chat, tools=list(tools), context_providers=[store], **options)


def through_agent_framework(provider, address, user, question):
    async def run():
        store = TurnkeepHistoryProvider(address, user_id=user)
        async with provider.async_client() as client:
            agent = framework_agent(client, store)
            reply = await agent.run(question, session=agent.create_session(session_id="s"))
        await store.close()
        return reply.messages[-1].text

    return asyncio.run(run())


def through_openai_agents(provider, address, user, question):
    async def run():
        session = TurnkeepSession("s", address, user_id=user)
        async with provider.async_client() as client:
            model = agents.OpenAIChatCompletionsModel("scripted", client)
            agent = agents.Agent("assistant", model=model, tools=[agents.function_tool(weather)])
            result = await agents.Runner.run(agent, question, session=session)
        await session.close()
        return result.final_output

    return asyncio.run(run())


def through_gateway(provider, address, user, question):
    with provider.client() as client, Gateway(client, history=address, cache=None) as gateway:
        new = [{"role": "user", "content": question}]
        while True:
            reply = gateway.chat.completions.create(
                model="scripted", messages=new, session_id="s", user_id=user
            )
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content
            new = [
                {"role": "tool", "tool_call_id": call.id, "content": weather(call.id.removeprefix("call-"))}
                for call in message.tool_calls
            ]
