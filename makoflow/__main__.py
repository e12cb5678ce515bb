from makoflow.cli import main

main()
