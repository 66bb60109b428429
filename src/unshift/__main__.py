from unshift.cli import run

run()
