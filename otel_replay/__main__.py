from otel_replay._cli import main

main(prog_name="otel-replay")
