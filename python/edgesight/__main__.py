from edgesight.cli import main

main(prog_name="edgesight")
