from moorage_cli.main import main

main(prog_name="moorage")
