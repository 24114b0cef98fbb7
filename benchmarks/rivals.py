"""What the worker is measured against: `python -m benchmarks.rivals KIND BROKER NAME RECORDS`.

Each reads the topic RECORDS and writes one JSON message for each to NAME.predictions, at least once.
"""

import asyncio
import sys
import tempfile

import msgspec

LABEL_EVERY = 20


def bare_loop(broker, name, records):
    """No learner: consume, decode, encode, produce."""
    from confluent_kafka import Consumer, Producer

    consumer = Consumer(
        {
            "bootstrap.servers": broker,
            "group.id": name,
            "auto.offset.reset": "earliest",
            "fetch.queue.backoff.ms": 10,
        }
    )
    producer = Producer({"bootstrap.servers": broker, "linger.ms": 20, "delivery.report.only.error": True})
    decode, encode, topic = (
        msgspec.json.Decoder().decode,
        msgspec.json.Encoder().encode,
        f"{name}.predictions",
    )
    consumer.subscribe([records])
    while True:
        for message in consumer.consume(1000, 0.05):
            row_id = decode(message.value())["id"]
            said = {"id": row_id, "operator": "bare", "prediction": "2", "confidence": 0.5}
            producer.produce(topic, encode(said), str(row_id))
        producer.poll(0)


def faust_agent(broker, name, records, predict=lambda record: "2"):
    import faust

    async def serve(directory):
        app = faust.App(name, broker=f"kafka://{broker}", datadir=directory, web_enabled=False)
        app.conf.topic_allow_declare, app.conf.topic_disable_leader = False, True
        predictions = app.topic(f"{name}.predictions")

        @app.agent(app.topic(records))
        async def agent(stream):
            async for record in stream:
                said = {
                    "id": record["id"],
                    "operator": "faust",
                    "prediction": predict(record),
                    "confidence": 0.5,
                }
                await predictions.send(value=said)

        await app.start()
        await app.wait_until_stopped()

    with tempfile.TemporaryDirectory() as directory:
        asyncio.run(serve(directory))


def faust_river(broker, name, records):
    """River's 10-tree forest predicts every record and learns one in twenty, whose label it just reads."""
    from river.forest import ARFClassifier

    forest = ARFClassifier(seed=0)

    def predict(record):
        row_id, label = record["id"], record["label"]
        features = {key: value for key, value in record.items() if key not in ("id", "label")}
        prediction = forest.predict_one(features)
        if row_id % LABEL_EVERY == 0:
            forest.learn_one(features, label)
        return prediction

    faust_agent(broker, name, records, predict)


if __name__ == "__main__":
    {"bare": bare_loop, "faust": faust_agent, "river": faust_river}[sys.argv[1]](*sys.argv[2:])
