from cgplex.cli import main

main()
