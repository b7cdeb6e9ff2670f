"""From records to trees and turns."""
