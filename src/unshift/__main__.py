from unshift.cli import main

main(prog_name="unshift")
