from toolsolve.cli import main

main()
