from askdx.cli import main

main(prog_name="askdx")
