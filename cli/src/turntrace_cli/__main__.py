from turntrace_cli.main import main

main(prog_name="turntrace")
